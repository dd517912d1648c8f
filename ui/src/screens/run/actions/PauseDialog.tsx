import { api } from '../../../api';
import { Confirm } from '../../../components';
import { Warning, type DialogProps } from './parts';
import { outcome, statusInWords, useRunAction } from './useRunAction';

export function PauseDialog({ outline: { run }, onClose }: DialogProps) {
  const { send, isSent } = useRunAction(run);
  const path = { workflow_id: run.workflowId };
  const isTooLate = !isSent && run.status !== 'RUNNING';
  return (
    <Confirm
      title="Pause this run?"
      verb="Pause"
      disabled={isTooLate}
      onClose={onClose}
      onConfirm={({ key }) => send(() => api.put('/api/workflow/{workflow_id}/pause', { path, idempotencyKey: key }))}
      done={({ status }) => outcome('The run was paused.', status, 'PAUSED')}
    >
      No new task starts until it is resumed. Workers still get its queued tasks, and its sub-workflows go on.
      {isTooLate && <Warning>The run is now {statusInWords(run.status)}.</Warning>}
    </Confirm>
  );
}

export function ResumeDialog({ outline: { run }, onClose }: DialogProps) {
  const { send, isSent } = useRunAction(run);
  const path = { workflow_id: run.workflowId };
  const isTooLate = !isSent && run.status !== 'PAUSED';
  return (
    <Confirm
      title="Resume this run?"
      verb="Resume"
      disabled={isTooLate}
      onClose={onClose}
      onConfirm={({ key }) => send(() => api.put('/api/workflow/{workflow_id}/resume', { path, idempotencyKey: key }))}
      done={({ status }) => outcome('The run was resumed.', status, 'RUNNING')}
    >
      It goes on from the results that arrived while it was paused.
      {isTooLate && <Warning>The run is now {statusInWords(run.status)}.</Warning>}
    </Confirm>
  );
}
