/** Who uses an item, as the server tells it. For pages and for delete dialogs. */

import { Stack, Text } from '@mantine/core';
import { queryOptions, useQuery } from '@tanstack/react-query';

import { api, type Schemas } from '../api';
import { Loaded } from '../components';
import { counted } from '../format';
import { UsingDefinitions } from './UsingDefinitions';
import { UsingRuns } from './UsingRuns';

export interface UsedItem {
  kind: Schemas['Usage']['kind'];
  name: string;
  /** Of a workflow. Without it, every version counts. */
  version?: number;
}

const ROUTES = {
  task: '/api/podium/task-definitions/{name}/usage',
  secret: '/api/podium/secrets/{name}/usage',
  environment: '/api/podium/environment/{name}/usage',
  webhook: '/api/podium/webhooks/{name}/usage',
} as const;

const usageQuery = ({ kind, name, version }: UsedItem) =>
  queryOptions({
    queryKey: ['usage', kind, name, version],
    queryFn: ({ signal }) =>
      kind === 'workflow'
        ? api.get('/api/podium/workflow-definitions/{name}/usage', { path: { name }, query: { version }, signal })
        : api.get(ROUTES[kind], { path: { name }, signal }),
    staleTime: 0,
  });

/** True until the server has answered or failed to. A delete dialog is disabled for that long. */
export const useIsUsageLoading = (item: UsedItem) => !useQuery(usageQuery(item)).isFetchedAfterMount;

export function Usage(item: UsedItem) {
  const query = useQuery(usageQuery(item));
  // What the cache holds from an earlier look is not shown, since runs may have started since.
  const fresh = query.isFetchedAfterMount ? query : ({ ...query, data: undefined, error: null } as typeof query);
  return (
    <Stack component="section" aria-label="Usage" gap="sm" fz="sm" className="wrap">
      <Loaded query={fresh}>
        {(usage) => (
          <>
            <UsingDefinitions usage={usage} />
            <UsingRuns usage={usage} />
            {Boolean(usage.unsentMessages) && (
              <Text inherit fw={600}>
                Waiting to be sent to it: {counted(usage.unsentMessages ?? 0, 'message')}.
              </Text>
            )}
          </>
        )}
      </Loaded>
    </Stack>
  );
}
