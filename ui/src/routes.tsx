import type { RouteObject } from 'react-router';

import { Loading } from './components';
import { CrashPage, NotFoundPage } from './frame/ErrorPages';
import { Frame } from './frame/Frame';

const screens: RouteObject[] = [
  { index: true, lazy: async () => ({ Component: (await import('./screens/overview/OverviewPage')).OverviewPage }) },
  { path: 'runs', lazy: async () => ({ Component: (await import('./screens/runs/RunsPage')).RunsPage }) },
  {
    path: 'bulk-jobs',
    lazy: async () => ({ Component: (await import('./screens/bulk-jobs/BulkJobsPage')).BulkJobsPage }),
  },
  {
    path: 'bulk-jobs/:id',
    lazy: async () => ({ Component: (await import('./screens/bulk-jobs/BulkJobPage')).BulkJobPage }),
  },
  { path: 'inbox', lazy: async () => ({ Component: (await import('./screens/inbox/InboxPage')).InboxPage }) },
  { path: 'queues', lazy: async () => ({ Component: (await import('./screens/queues/QueuesPage')).QueuesPage }) },
  {
    path: 'circuits',
    lazy: async () => ({ Component: (await import('./screens/circuits/CircuitsPage')).CircuitsPage }),
  },
  {
    path: 'dead-letters',
    lazy: async () => ({ Component: (await import('./screens/dead-letters/DeadLettersPage')).DeadLettersPage }),
  },
  { path: 'events', lazy: async () => ({ Component: (await import('./screens/events/EventsPage')).EventsPage }) },
  {
    path: 'webhooks',
    lazy: async () => ({ Component: (await import('./screens/webhooks/WebhooksPage')).WebhooksPage }),
  },
  {
    path: 'schedules',
    lazy: async () => ({ Component: (await import('./screens/schedules/SchedulesPage')).SchedulesPage }),
  },
  { path: 'audit', lazy: async () => ({ Component: (await import('./screens/audit/AuditPage')).AuditPage }) },
  { path: 'runs/:id', lazy: async () => ({ Component: (await import('./screens/run/RunPage')).RunPage }) },
  {
    path: 'definitions',
    lazy: async () => ({ Component: (await import('./screens/workflows/WorkflowList')).WorkflowList }),
  },
  {
    path: 'definitions/:name',
    lazy: async () => ({ Component: (await import('./screens/workflows/WorkflowPage')).WorkflowPage }),
  },
  {
    path: 'new-definition',
    lazy: async () => ({ Component: (await import('./screens/workflows/NewWorkflow')).NewWorkflow }),
  },
  {
    path: 'task-definitions',
    lazy: async () => ({ Component: (await import('./screens/task-definitions/TaskDefList')).TaskDefList }),
  },
  {
    path: 'task-definitions/:name',
    lazy: async () => ({ Component: (await import('./screens/task-definitions/TaskDefPage')).TaskDefPage }),
  },
  {
    path: 'new-task-definition',
    lazy: async () => ({ Component: (await import('./screens/task-definitions/NewTaskDef')).NewTaskDef }),
  },
  { path: 'secrets', lazy: async () => ({ Component: (await import('./screens/settings/ValuesPage')).SecretsPage }) },
  {
    path: 'environment',
    lazy: async () => ({ Component: (await import('./screens/settings/ValuesPage')).EnvironmentPage }),
  },
  { path: 'keys', lazy: async () => ({ Component: (await import('./screens/settings/KeysPage')).KeysPage }) },
  {
    path: 'namespaces',
    lazy: async () => ({ Component: (await import('./screens/namespaces/NamespacesPage')).NamespacesPage }),
  },
  { path: '*', Component: NotFoundPage },
];

export const routes: RouteObject[] = [
  {
    path: '/',
    Component: Frame,
    HydrateFallback: Loading,
    children: [{ ErrorBoundary: CrashPage, children: screens }],
  },
];
