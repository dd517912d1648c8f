import { Checkbox, TextInput } from '@mantine/core';
import { useState } from 'react';

import { api, readJsonObject, type Schemas } from '../../../api';
import { Confirm, type Notice } from '../../../components';
import { isOpen, nameOf, type TaskRow } from '../../../model/runTasks';
import { useTask } from '../tasks/useTask';
import { Fields, JsonField, Warning, type DialogProps } from './parts';
import { outcome, statusInWords, useRunAction } from './useRunAction';

interface Props extends DialogProps {
  /** The attempt as it was when the dialog opened. */
  row: TaskRow;
  fails?: boolean;
}

export function EndTaskDialog({ outline: { run, tasks }, row, fails, onClose }: Props) {
  const { send, isSent, isUncertain } = useRunAction(run);
  const [text, setText] = useState('');
  const [reason, setReason] = useState('');
  const [isFinal, setFinal] = useState(false);
  const output = readJsonObject(text).value;
  const current = tasks.byId.get(row.taskId);
  // The outline may only have left out an item's task. The server then says whether it is open.
  const isTooLate = !isSent && (current ? !isOpen(current) : !tasks.omitsItems);
  const [name, verb] = [nameOf(row), fails ? 'Fail' : 'Complete'];

  async function end(idempotencyKey: string): Promise<Notice> {
    const body: Schemas['EndTaskRequest'] = fails
      ? {
          status: isFinal ? 'FAILED_WITH_TERMINAL_ERROR' : 'FAILED',
          reason: reason.trim() || 'Failed from the console.',
          output,
        }
      : { status: 'COMPLETED', output };
    const path = { workflow_id: run.workflowId, task_id: row.taskId };
    const { status } = await send(() =>
      api.post('/api/podium/workflows/{workflow_id}/tasks/{task_id}/end', { path, body, idempotencyKey }),
    );
    // An output that is too large fails the task, whatever was asked.
    const ended = await api.get('/api/tasks/{task_id}', { path: { task_id: row.taskId } }).catch(() => undefined);
    if (!fails && ended && ended.status !== 'COMPLETED') {
      return {
        message: `${name} is ${statusInWords(ended.status)}. ${ended.reasonForIncompletion ?? ''}`,
        tone: 'bad',
      };
    }
    return outcome(`${name} ${fails ? 'has failed' : 'was completed'}.`, status, 'RUNNING');
  }

  return (
    <Confirm
      title={`${verb} ${name}?`}
      verb={verb}
      danger={fails}
      disabled={!output || isTooLate}
      onClose={onClose}
      onConfirm={({ key }) => end(key)}
      done={(notice) => notice}
    >
      {isTooLate ? (
        <Warning title="This task has ended meanwhile">
          {current ? <Ending row={current} /> : 'It has been discarded from the run.'} What you typed was not applied.
        </Warning>
      ) : fails ? (
        'The run fails too, unless the task is retried, optional or caught.'
      ) : (
        'The run continues as if this result had arrived.'
      )}
      <Fields locked={isUncertain}>
        {fails && (
          <TextInput
            label="Reason"
            data-autofocus
            maxLength={500}
            value={reason}
            onChange={(event) => setReason(event.target.value)}
          />
        )}
        <JsonField label="Output" text={text} onChange={setText} />
        {fails && (
          <Checkbox label="Do not retry it" checked={isFinal} onChange={(event) => setFinal(event.target.checked)} />
        )}
      </Fields>
    </Confirm>
  );
}

function Ending({ row }: { row: TaskRow }) {
  const by = useTask(row).data?.workerId;
  return `Its status is ${statusInWords(row.status)}${by && row.status !== 'CANCELED' ? `, as reported by ${by}` : ''}.`;
}
