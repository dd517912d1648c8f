import {
  Boxes,
  Braces,
  CalendarClock,
  Gauge,
  Inbox,
  KeyRound,
  Layers,
  ListChecks,
  ListTree,
  LockKeyhole,
  MailWarning,
  Radio,
  Rows3,
  ScrollText,
  Unplug,
  Webhook,
  Workflow,
} from 'lucide-react';

export const SCREEN_GROUPS = [
  {
    name: 'Operate',
    screens: [
      { to: '/', label: 'Overview', Icon: Gauge },
      { to: '/runs', label: 'Runs', Icon: ListTree },
      { to: '/bulk-jobs', label: 'Bulk jobs', Icon: Layers },
      { to: '/inbox', label: 'Inbox', Icon: Inbox },
      { to: '/queues', label: 'Queues', Icon: Rows3 },
      { to: '/circuits', label: 'Circuits', Icon: Unplug },
      { to: '/dead-letters', label: 'Dead letters', Icon: MailWarning },
      { to: '/audit', label: 'Audit log', Icon: ScrollText },
    ],
  },
  {
    name: 'Define',
    screens: [
      { to: '/definitions', label: 'Workflows', Icon: Workflow },
      { to: '/task-definitions', label: 'Tasks', Icon: ListChecks },
      { to: '/events', label: 'Events', Icon: Radio },
      { to: '/webhooks', label: 'Webhooks', Icon: Webhook },
      { to: '/schedules', label: 'Schedules', Icon: CalendarClock },
    ],
  },
  {
    name: 'Administer',
    screens: [
      { to: '/secrets', label: 'Secrets', Icon: LockKeyhole },
      { to: '/environment', label: 'Environment', Icon: Braces },
      { to: '/keys', label: 'Keys', Icon: KeyRound },
      { to: '/namespaces', label: 'Namespaces', Icon: Boxes },
    ],
  },
];
