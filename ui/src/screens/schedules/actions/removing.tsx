import { Text } from '@mantine/core';

import { api, ApiError } from '../../../api';
import { Confirm, type Attempt, type Notice } from '../../../components';
import { counted } from '../../../format';
import { readHealth } from '../health';
import { useCurrent, type DialogProps } from './useCurrent';

const CHANGED =
  'Nothing was deleted, because someone has just changed the schedule. Check it, and then delete it again.';

export function DeleteSchedule({ schedule, onClose, onDeleted }: DialogProps & { onDeleted: () => void }) {
  const { name } = schedule;
  const { current, isGone, notice } = useCurrent(schedule);

  async function remove({ isRepeat }: Attempt): Promise<Notice> {
    let result: Notice = `Deleted ${name}.`;
    try {
      await api.delete('/api/scheduler/schedules/{name}', { path: { name }, expects: current.etag });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 412)) throw error;
      if (await readHealth(name)) throw new ApiError(412, CHANGED);
      if (!isRepeat) result = { message: `${name} had already been deleted.`, tone: 'warn' };
    }
    onDeleted();
    return result;
  }

  return (
    <Confirm
      title={`Delete ${name}?`}
      verb="Delete"
      danger
      onConfirm={remove}
      done={(result) => result}
      onClose={onClose}
    >
      {notice}
      <Text inherit>
        It will start no more runs of {current.workflowName}. Its runs and its history stay, and open runs go on.
      </Text>
      {current.queued > 0 && !isGone && (
        <Text inherit fw={600}>
          This also drops {counted(current.queued, 'queued firing')}.
        </Text>
      )}
    </Confirm>
  );
}

export function ClearQueue({ schedule, onClose }: DialogProps) {
  const { name } = schedule;
  const { current, notice } = useCurrent(schedule);

  async function clear({ key }: Attempt): Promise<Notice> {
    const { removed } = await api.delete('/api/podium/schedules/{name}/queue', { path: { name }, idempotencyKey: key });
    if (removed) return `Dropped ${counted(removed, 'queued firing')} of ${name}.`;
    return { message: `The queue of ${name} had nothing to drop.`, tone: 'warn' };
  }

  return (
    <Confirm
      title={`Clear the queue of ${name}?`}
      verb="Clear queue"
      danger
      onConfirm={clear}
      done={(result) => result}
      onClose={onClose}
    >
      {notice}
      <Text inherit>
        It holds {counted(current.queued, 'firing')}. Those that have not begun to start are dropped, which stops a
        backfill. Runs that have started go on.
      </Text>
    </Confirm>
  );
}
