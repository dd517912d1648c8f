import { useQuery, useQueryClient } from '@tanstack/react-query';

import { api, ApiError, type Schemas } from '../api';
import { Records, type TaskRow } from '../graph/records';
import { stepsOf, type Step } from '../graph/steps';

export type Run = Schemas['RunOutline'];

/** All the answers so far, merged. What an answer left out keeps its identity, so nothing is worked out twice. */
export interface Outline {
  cursor: string;
  /** The server's time. */
  now: number;
  run: Run;
  definition: Schemas['DefinitionShape'];
  steps: Step[];
  parts: Map<number, TaskRow[]>;
  records: Records;
}

export const isRunOpen = ({ status }: Run) => status === 'RUNNING' || status === 'PAUSED';

function merge(old: Outline | undefined, answer: Schemas['Outline']): Outline {
  const [run, definition] = [answer.run ?? old?.run, answer.definition ?? old?.definition];
  if (!run || !definition) throw new Error('The server left the run out of its outline.');
  const head = { cursor: answer.cursor, now: answer.now, run, definition };
  if (old && !answer.definition && !answer.parts.length) return { ...old, ...head };

  const steps = old && !answer.definition ? old.steps : stepsOf(definition);
  const parts = new Map(old?.parts);
  for (const { number, tasks } of answer.parts) parts.set(number, tasks);
  const rows = [...parts.values()].flat().sort((one, other) => one.seq - other.seq);
  return { ...head, steps, parts, records: new Records(rows, steps) };
}

/** Each look at an open run makes the database add up its records, so a larger run is looked at less often. */
function patience({ run, records }: Outline) {
  return isRunOpen(run) ? Math.max(1000, records.rows.length / 4) : 5000;
}

export function useOutline(id: string) {
  const queries = useQueryClient();
  return useQuery({
    queryKey: ['outline', id],
    queryFn: async ({ signal, queryKey }) => {
      const old = queries.getQueryData<Outline>(queryKey);
      const request = { path: { workflow_id: id }, query: { since: old?.cursor }, signal };
      return merge(old, await api.get('/api/podium/workflows/{workflow_id}/outline', request));
    },
    structuralSharing: false,
    refetchInterval: ({ state: { data, error } }) =>
      !(error instanceof ApiError && error.status === 404) && (data ? patience(data) : 5000),
  });
}
