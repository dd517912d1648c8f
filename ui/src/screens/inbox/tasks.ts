import { queryOptions } from '@tanstack/react-query';

import { api, type Schemas } from '../../api';

export type Task = Schemas['HumanTask'];
export type Details = Schemas['HumanTaskDetails'];

/** The button that opened the dialog. `Answer` is for a task whose form asks for more than yes or no. */
export type Verb = 'Approve' | 'Reject' | 'Answer';

export const REFETCH_MS = 5000;

export const titleOf = (task: Task) => task.title || task.taskReferenceName;

export const inboxLink = (taskId: string) => `/inbox?${new URLSearchParams({ task: taskId })}`;

export const readTask = (taskId: string, signal?: AbortSignal) =>
  api.get('/api/podium/human-tasks/{task_id}', { path: { task_id: taskId }, signal });

export const taskQuery = (taskId: string) =>
  queryOptions({
    queryKey: ['human-task', taskId],
    queryFn: ({ signal }) => readTask(taskId, signal),
    refetchInterval: ({ state }) => (state.data?.outcome || (state.error && !state.data) ? false : REFETCH_MS),
    // A dialog must not open with consequences that were read long ago.
    gcTime: 0,
  });

export function namesOf(assignees?: Schemas['AssigneesView'] | null) {
  return assignees
    ? [...assignees.users, ...assignees.groups.map((name) => `the group ${name}`)].join(', ')
    : undefined;
}

/** The run of the task, and those above it, outermost first. */
export const runsOf = (task: Task): Schemas['ParentRun'][] => [task, ...(task.parents ?? [])].reverse();
