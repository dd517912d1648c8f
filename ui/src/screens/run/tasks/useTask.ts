import { useQuery } from '@tanstack/react-query';

import { api, type Schemas } from '../../../api';
import { isOpen, type TaskRow } from '../../../model/runTasks';
import { typeOf } from '../../../model/taskTypes';

export type Task = Schemas['TaskView'];

export function useTask(row: TaskRow) {
  return useQuery<Task>({
    queryKey: ['task', row.taskId, row.status, row.scheduledTime, row.endTime],
    queryFn: ({ signal }) => api.get('/api/tasks/{task_id}', { path: { task_id: row.taskId }, signal }),
    placeholderData: (old) => (old?.taskId === row.taskId ? old : undefined),
    // Never refetch an ended attempt: it does not change, and a rerun may have given its task a new id.
    staleTime: isOpen(row) ? 0 : 'static',
    // An open loop's output is computed from all of its attempts, so poll it less often.
    refetchInterval: isOpen(row) && (typeOf(row).nesting === 'loop' && !row.items ? 15_000 : 3000),
  });
}
