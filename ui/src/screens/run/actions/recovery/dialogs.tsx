import { Checkbox } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { useState } from 'react';

import { readJsonObject, stringifyJson } from '../../../../api';
import { nameOf, type TaskRow } from '../../../../model/runTasks';
import { walk } from '../../../../model/steps';
import { typeOf } from '../../../../model/taskTypes';
import { useTask } from '../../tasks/useTask';
import { JsonField, type DialogProps } from '../parts';
import { RecoveryDialog } from './RecoveryDialog';

export function RetryDialog(props: DialogProps) {
  const { run, tasks, steps } = props.outline;
  const [cause] = useState(tasks.byId.get(run.failedTaskId ?? ''));
  const [resumeSubworkflowTasks, setResumes] = useState(true);
  const hasChildren =
    tasks.rows.some((row) => row.subWorkflowId) || [...walk(steps)].some((step) => typeOf(step).runsSubWorkflow);
  return (
    <RecoveryDialog
      {...props}
      operation="retry"
      title="Retry this run?"
      about={
        cause && (
          <div>
            The run stopped at <b>{nameOf(cause)}</b>.
          </div>
        )
      }
      parameters={{ resumeSubworkflowTasks }}
    >
      {hasChildren && (
        <Checkbox
          label="Resume the failed sub-workflow"
          description="Otherwise a new sub-workflow starts from its beginning, and repeats the tasks that had completed."
          checked={resumeSubworkflowTasks}
          onChange={(event) => setResumes(event.target.checked)}
        />
      )}
    </RecoveryDialog>
  );
}

export function RestartDialog(props: DialogProps) {
  return (
    <RecoveryDialog
      {...props}
      operation="restart"
      title="Restart this run?"
      about="The run starts over, with the same id and input. Its attempts so far stay in the history."
    />
  );
}

export function RerunDialog({ row, ...props }: DialogProps & { row: TaskRow }) {
  const input = useTask(row).data?.inputData;
  const [isChanged, setChanged] = useState(false);
  const [typed, setTyped] = useState<string>();
  const text = isChanged ? (typed ?? stringifyJson(input, 2)) : undefined;
  const [previewed] = useDebouncedValue(text, 300);
  const read = previewed === undefined ? undefined : readJsonObject(previewed);
  // Control flow tasks accept no changed input, or have none that is worth changing.
  const isEditable = input !== undefined && !typeOf(row).nesting && !typeOf(row).isJoin;
  return (
    <RecoveryDialog
      {...props}
      operation="rerun"
      title={`Rerun from ${nameOf(row)}?`}
      about="This task and the tasks that followed from it run again. Their earlier attempts stay in the history."
      parameters={{ reRunFromTaskId: row.taskId, taskInput: read?.value }}
      isIncomplete={text !== previewed || !!read?.problem}
    >
      {isEditable && (
        <Checkbox
          label="Change its input"
          description="A secret or a masked value that you leave as it is keeps its real value."
          checked={isChanged}
          onChange={(event) => setChanged(event.target.checked)}
        />
      )}
      {text !== undefined && <JsonField label="Input" text={text} onChange={setTyped} />}
    </RecoveryDialog>
  );
}
