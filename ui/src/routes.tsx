import type { RouteObject } from 'react-router';

import { Loading } from './components';
import { definitionRoutes } from './definitions/routes';
import { Crashed, NoSuchPage } from './frame/DeadEnds';
import { Frame } from './frame/Frame';

const screens: RouteObject[] = [
  { path: 'runs/:id', lazy: async () => ({ Component: (await import('./run/RunPage')).RunPage }) },
  ...definitionRoutes,
  { path: '*', Component: NoSuchPage },
];

export const routes: RouteObject[] = [
  { path: '/', Component: Frame, HydrateFallback: Loading, children: [{ ErrorBoundary: Crashed, children: screens }] },
];
