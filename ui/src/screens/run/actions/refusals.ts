/** Each function returns why a run's status rules an operation out, or false if it does not. */

import type { TaskRow } from '../../../model/runTasks';
import { isRunOpen, type Outline, type Run } from '../useOutline';

const stillOpen = (run: Run, verb: string) =>
  isRunOpen(run) && `The run is still ${run.status.toLowerCase()}. Terminate it before you ${verb} it.`;

export const whyNotPause = (run: Run) => !isRunOpen(run) && 'The run has ended, so there is nothing to pause.';

export const whyNotTerminate = ({ status }: Run) =>
  (status === 'COMPLETED' && 'The run has completed, so it cannot be terminated.') ||
  (status === 'TERMINATED' && 'The run has already been terminated.');

export function whyNotRetry(run: Run) {
  if (isRunOpen(run)) return `The run is still ${run.status.toLowerCase()}. Only one that has ended can be retried.`;
  // Only a dry run can tell for the others, since a corrected definition may give them something to retry.
  return run.status === 'COMPLETED' && 'The run has no failed task to retry. Restart it, or rerun it from a task.';
}

export const whyNotRestart = ({ run, definition }: Outline) =>
  stillOpen(run, 'restart') ||
  (run.status === 'COMPLETED' &&
    !definition.restartable &&
    'The run has completed, and its definition is not restartable.');

export const whyNotRerun = (run: Run, row: TaskRow) =>
  stillOpen(run, 'rerun') || (row.status === 'SKIPPED' && 'The task was skipped, so it has no place in the run.');
