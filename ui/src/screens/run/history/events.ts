import type { Schemas } from '../../../api';
import { statusStyle } from '../../../components';

export type HistoryEvent = Schemas['HistoryEvent'];

const WORDS = new Map([
  ['workflow.ending', 'Run began its finally tasks'],
  ['workflow.reran', 'Run was rerun'],
  ['task.reported', 'Late result'],
]);

/** Such as "Task claimed", "Run failed" or "Task discarded (completed)". */
export function describe({ type, status, reportedStatus, cause }: HistoryEvent) {
  if (cause === 'cache') return 'Task completed from the cache';
  const [subject, transition] = type.split('.');
  const noun = subject === 'task' ? 'Task' : 'Run';
  const result = statusStyle(reportedStatus ?? status).label.toLowerCase();
  if (transition === 'ended') return `${noun} ${result}`;
  const words = WORDS.get(type) ?? `${noun} ${transition}`;
  return ['discarded', 'amended', 'reported'].includes(transition ?? '') ? `${words} (${result})` : words;
}

export const hasPayloads = ({ input, output, variables }: HistoryEvent) =>
  [input, output, variables].some((each) => each !== undefined);
