import { useQuery } from '@tanstack/react-query';

import { api, type Schemas } from './client';
import { useIsOnlyApprover } from './roles';

/** The namespaces that the caller may use, the default one first. */
export function useNamespaces(enabled = true) {
  return useQuery({
    queryKey: ['namespaces'],
    queryFn: ({ signal }) => api.get('/api/podium/namespaces', { signal }),
    refetchInterval: 30_000,
    staleTime: 5000,
    enabled,
  });
}

/** The server says where a namespace is stored only to an admin with no limits. */
export const isAdminOfServer = (namespaces: Schemas['NamespaceView'][] = []) =>
  namespaces.some(({ storage }) => storage);

/** The registered workflows' names, for suggestions. There are none until they have been read. */
export function useWorkflowNames(): string[] {
  const names = useQuery({
    queryKey: ['workflow-names'],
    queryFn: () => api.get('/api/metadata/workflow/names'),
    enabled: !useIsOnlyApprover(),
  });
  return names.data ?? [];
}
