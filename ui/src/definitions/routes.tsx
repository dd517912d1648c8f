import type { RouteObject } from 'react-router';

export const definitionRoutes: RouteObject[] = [
  { path: 'definitions', lazy: async () => ({ Component: (await import('./WorkflowList')).WorkflowList }) },
  { path: 'definitions/:name', lazy: async () => ({ Component: (await import('./WorkflowPage')).WorkflowPage }) },
  { path: 'new-definition', lazy: async () => ({ Component: (await import('./NewWorkflow')).NewWorkflow }) },
  { path: 'task-definitions', lazy: async () => ({ Component: (await import('./TaskDefList')).TaskDefList }) },
  { path: 'task-definitions/:name', lazy: async () => ({ Component: (await import('./TaskDefPage')).TaskDefPage }) },
  { path: 'new-task-definition', lazy: async () => ({ Component: (await import('./NewTaskDef')).NewTaskDef }) },
];
