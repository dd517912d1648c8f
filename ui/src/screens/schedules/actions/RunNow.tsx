import { Group, Text } from '@mantine/core';

import { api, type Schemas } from '../../../api';
import { Confirm, RunLink, type Notice } from '../../../components';
import { counted } from '../../../format';
import { policyOf } from '../health';
import { useCurrent, type DialogProps } from './useCurrent';

function noticeOf({ outcome, workflowId }: Schemas['RunNow']): Notice {
  if (outcome === 'QUEUED')
    return { message: "The run has not started yet. It is in the schedule's queue.", tone: 'wait' };
  return workflowId ? `Started the run ${workflowId}.` : 'The run was started, and has been removed since.';
}

export function RunNow({ schedule, onClose }: DialogProps) {
  const { name } = schedule;
  const { current, notice } = useCurrent(schedule);
  const { workflowName, workflowRegistered, overlapPolicy, openWorkflowId, queued } = current;
  return (
    <Confirm
      title={`Run ${name} now?`}
      verb="Run now"
      onConfirm={({ key }) => api.post('/api/podium/schedules/{name}/run', { path: { name }, idempotencyKey: key })}
      done={noticeOf}
      onClose={onClose}
    >
      {notice}
      <Text inherit>
        This asks for one extra run of {workflowName} with the schedule's input, even during a pause. Its regular times
        do not change.
      </Text>
      {workflowRegistered === false && (
        <Text inherit fw={600}>
          That workflow is not registered, so the start would fail.
        </Text>
      )}
      {(openWorkflowId || queued > 0) && <Text inherit>{policyOf(overlapPolicy).effect}</Text>}
      {openWorkflowId && (
        <Group gap={6}>
          Open now: <RunLink id={openWorkflowId} />
        </Group>
      )}
      {queued > 0 && <Text inherit>Its queue holds {counted(queued, 'firing')}.</Text>}
    </Confirm>
  );
}
