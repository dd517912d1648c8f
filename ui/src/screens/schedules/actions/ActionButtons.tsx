import { Group } from '@mantine/core';

import { ActionButton } from '../../../components';
import { EditSchedule } from '../form/EditSchedule';
import type { Health } from '../health';
import { Backfill } from './Backfill';
import { PauseSchedule, ResumeSchedule } from './pausing';
import { ClearQueue, DeleteSchedule } from './removing';
import { RunNow } from './RunNow';

const DIALOGS = {
  run: RunNow,
  pause: PauseSchedule,
  resume: ResumeSchedule,
  backfill: Backfill,
  edit: EditSchedule,
  delete: DeleteSchedule,
  clearQueue: ClearQueue,
};

export interface Opened {
  action: keyof typeof DIALOGS;
  /** As it was when the dialog opened. */
  schedule: Health;
}

export type OpenDialog = (action: Opened['action'], schedule: Health) => void;

/** The page renders this, so that it stays open if its row changes or vanishes. */
export function ActionDialog({ action, ...props }: Opened & { onClose: () => void; onDeleted: () => void }) {
  const Dialog = DIALOGS[action];
  return <Dialog {...props} />;
}

export function ActionButtons({ schedule, onOpen }: { schedule: Health; onOpen: OpenDialog }) {
  const isPaused = schedule.state === 'PAUSED';
  const opens = (action: Opened['action']) => () => onOpen(action, schedule);
  return (
    <Group gap={4}>
      <ActionButton needs="operate" onClick={opens('run')}>
        Run now
      </ActionButton>
      <ActionButton needs="operate" onClick={opens('backfill')}>
        Backfill
      </ActionButton>
      <ActionButton needs="operate" onClick={opens(isPaused ? 'resume' : 'pause')}>
        {isPaused ? 'Resume' : 'Pause'}
      </ActionButton>
      <ActionButton needs="deploy" onClick={opens('edit')}>
        Edit
      </ActionButton>
      <ActionButton needs="deploy" onClick={opens('delete')}>
        Delete
      </ActionButton>
    </Group>
  );
}
