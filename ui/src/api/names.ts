import { useQuery } from '@tanstack/react-query';

import { api } from './client';
import { useIsOnlyApprover } from './roles';

/** The registered workflows' names, for suggestions. There are none until they have been read. */
export function useWorkflowNames(): string[] {
  const names = useQuery({
    queryKey: ['workflow-names'],
    queryFn: () => api.get('/api/metadata/workflow/names'),
    enabled: !useIsOnlyApprover(),
  });
  return names.data ?? [];
}
