import { Modal, Stack, Title } from '@mantine/core';

import { RunLink, Time, useReturnedFocus } from '../../../components';
import { Facts } from '../Facts';
import { Payload } from '../RunData';
import { LogLines } from '../tasks/TaskHistory';
import { describe, type HistoryEvent } from './events';

/** An event, with the data that it took away from the run. */
export function EventDetails({ event, onClose }: { event: HistoryEvent; onClose: () => void }) {
  useReturnedFocus();
  const { taskId, referenceTaskName, subWorkflowId, workflowVersion, input, output, variables, logs } = event;
  const payloads = Object.entries(
    taskId
      ? { Input: input, Output: output }
      : { 'Earlier input': input, 'Earlier output': output, 'Earlier variables': variables },
  );
  return (
    <Modal opened size="lg" title={describe(event)} onClose={onClose} returnFocus={false}>
      <Stack gap="sm">
        <Facts
          of={{
            Task: referenceTaskName,
            'Task id': taskId && <span className="mono">{taskId}</span>,
            'Its run': subWorkflowId && <RunLink id={subWorkflowId} />,
            Version: workflowVersion,
            Time: <Time value={event.time} absolute />,
            Worker: event.workerId,
            Cause: event.cause,
            Actor: event.actor,
            Reason: event.reason,
          }}
        />
        {payloads.map(
          ([title, value]) => value !== undefined && <Payload key={title} order={3} {...{ title, value }} />,
        )}
        {!!logs?.length && (
          <div>
            <Title order={3}>Logs</Title>
            <LogLines lines={logs} />
          </div>
        )}
      </Stack>
    </Modal>
  );
}
