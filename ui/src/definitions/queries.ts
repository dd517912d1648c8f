import { queryOptions } from '@tanstack/react-query';

import { api, type Schemas } from '../api';
import type { Schema } from '../editor/schema';

export type Kind = 'workflow' | 'task';

export const schemaQuery = (kind: Kind) =>
  queryOptions({
    queryKey: ['definition-schema', kind],
    queryFn: async () => (await api.get('/api/podium/definition-schema', { query: { kind } })) as Schema,
    staleTime: 'static',
  });

export const latestWorkflowsQuery = queryOptions({
  queryKey: ['definitions', 'latest'],
  queryFn: ({ signal }) => api.get('/api/metadata/workflow/latest-versions', { signal }),
});

export const workflowNamesQuery = queryOptions({
  queryKey: ['definitions', 'names'],
  queryFn: ({ signal }) => api.get('/api/metadata/workflow/names', { signal }),
});

/** From the lowest version to the highest. */
export const versionsQuery = (name: string) =>
  queryOptions({
    queryKey: ['definitions', 'versions', name],
    queryFn: ({ signal }) => api.get('/api/metadata/workflow/{name}/versions', { path: { name }, signal }),
  });

export const openRunsQuery = (name?: string) =>
  queryOptions({
    queryKey: ['definitions', 'open-runs', name],
    queryFn: ({ signal }) => api.get('/api/podium/open-runs', { query: { name }, signal }),
    refetchInterval: 10_000,
  });

export const countOpen = (rows: Schemas['OpenRuns'][], version?: number) =>
  rows
    .filter((row) => version === undefined || row.version === version)
    .reduce((sum, row) => sum + row.running + row.paused, 0);

export const taskDefsQuery = queryOptions({
  queryKey: ['task-definitions', 'all'],
  queryFn: ({ signal }) => api.get('/api/metadata/taskdefs', { signal }),
});
