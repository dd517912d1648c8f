import { Text, TextInput } from '@mantine/core';
import { useState } from 'react';

import { api, ApiError } from '../../../api';
import { Confirm, type Attempt, type Notice } from '../../../components';
import { counted } from '../../../format';
import { readHealth } from '../health';
import { useCurrent, type DialogProps } from './useCurrent';

export function PauseSchedule({ schedule, onClose }: DialogProps) {
  const { name } = schedule;
  const { current, notice } = useCurrent(schedule);
  const [reason, setReason] = useState('');

  async function pause({ isRepeat }: Attempt): Promise<Notice> {
    // A second pause would replace the reason that someone else gave.
    const found = await readHealth(name);
    if (found?.state !== 'PAUSED') {
      const query = { reason: reason || undefined };
      await api.put('/api/scheduler/schedules/{name}/pause', { path: { name }, query, expects: found?.etag });
    } else if (!isRepeat || (found.pausedReason ?? '') !== reason) {
      const why = found.pausedReason ? `, with the reason: ${found.pausedReason}` : '.';
      return { message: `${name} was already paused${why}`, tone: 'warn' };
    }
    return `Paused ${name}.`;
  }

  return (
    <Confirm title={`Pause ${name}?`} verb="Pause" onConfirm={pause} done={(result) => result} onClose={onClose}>
      {notice}
      <Text inherit>
        Times that pass while it is paused start no run, unless they are backfilled. Its open runs go on.
        {current.queued > 0 && ' Its own queued firings wait, but queued backfills and “Run now” still start.'}
      </Text>
      <TextInput
        label="Reason"
        data-autofocus
        value={reason}
        onChange={(event) => setReason(event.currentTarget.value)}
      />
    </Confirm>
  );
}

export function ResumeSchedule({ schedule, onClose }: DialogProps) {
  const { name } = schedule;
  const { current, notice } = useCurrent(schedule);

  async function resume({ isRepeat }: Attempt): Promise<Notice> {
    let wasPaused = true;
    try {
      await api.put('/api/scheduler/schedules/{name}/resume', { path: { name } });
    } catch (error) {
      // The server also answers 404 for a schedule that is not paused.
      if (!(error instanceof ApiError && error.status === 404 && (await readHealth(name)))) throw error;
      wasPaused = isRepeat;
    }
    if (!wasPaused) return { message: `${name} had already been resumed.`, tone: 'warn' };
    const state = (await readHealth(name).catch(() => null))?.state;
    if (state === 'ALL_PAUSED') return { message: `Resumed ${name}, but all firing is paused.`, tone: 'warn' };
    return state === 'ENDED'
      ? { message: `Resumed ${name}, but it has no time left.`, tone: 'warn' }
      : `Resumed ${name}.`;
  }

  return (
    <Confirm title={`Resume ${name}?`} verb="Resume" onConfirm={resume} done={(result) => result} onClose={onClose}>
      {notice || (current.pausedReason && <Text inherit>It was paused with the reason: {current.pausedReason}</Text>)}
      <Text inherit>
        It goes on from its next time. Times that passed during the pause start no run, unless they are backfilled.
        {current.queued > 0 && ` Its queue holds ${counted(current.queued, 'firing')}, which will start.`}
      </Text>
    </Confirm>
  );
}

const AFTER_A_PAUSE = 'fires every time that it missed if it catches up, and otherwise only the oldest.';

export function PauseAll({ onClose }: { onClose: () => void }) {
  return (
    <Confirm
      title="Pause all schedules?"
      verb="Pause all"
      danger
      onConfirm={() => api.post('/api/scheduler/admin/pause')}
      done="All firing is paused."
      onClose={onClose}
    >
      <Text inherit>
        No server fires any schedule until firing is resumed. Open runs, backfills and “Run now” go on.
      </Text>
      <Text inherit>After the pause, each schedule {AFTER_A_PAUSE}</Text>
    </Confirm>
  );
}

export function ResumeAll({ due, onClose }: { due: number; onClose: () => void }) {
  return (
    <Confirm
      title="Resume all schedules?"
      verb="Resume all"
      onConfirm={() => api.post('/api/scheduler/admin/resume')}
      done="Firing has resumed."
      onClose={onClose}
    >
      <Text inherit>
        {due
          ? `The next time of ${counted(due, 'schedule')} has passed. Each ${AFTER_A_PAUSE}`
          : 'No schedule has missed a time so far.'}
      </Text>
      <Text inherit>Queued firings start too. A schedule that was paused by itself stays paused.</Text>
    </Confirm>
  );
}
