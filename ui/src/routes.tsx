import type { RouteObject } from 'react-router';

import { Loading } from './components';
import { definitionRoutes } from './definitions/routes';
import { Crashed, NoSuchPage } from './frame/DeadEnds';
import { Frame } from './frame/Frame';

const screens: RouteObject[] = [
  { index: true, lazy: async () => ({ Component: (await import('./overview/OverviewPage')).OverviewPage }) },
  { path: 'runs', lazy: async () => ({ Component: (await import('./runs/RunsPage')).RunsPage }) },
  { path: 'inbox', lazy: async () => ({ Component: (await import('./inbox/InboxPage')).InboxPage }) },
  { path: 'queues', lazy: async () => ({ Component: (await import('./queues/QueuesPage')).QueuesPage }) },
  {
    path: 'dead-letters',
    lazy: async () => ({ Component: (await import('./messages/DeadLettersPage')).DeadLettersPage }),
  },
  { path: 'events', lazy: async () => ({ Component: (await import('./messages/EventsPage')).EventsPage }) },
  { path: 'schedules', lazy: async () => ({ Component: (await import('./schedules/SchedulesPage')).SchedulesPage }) },
  { path: 'runs/:id', lazy: async () => ({ Component: (await import('./run/RunPage')).RunPage }) },
  ...definitionRoutes,
  { path: '*', Component: NoSuchPage },
];

export const routes: RouteObject[] = [
  { path: '/', Component: Frame, HydrateFallback: Loading, children: [{ ErrorBoundary: Crashed, children: screens }] },
];
