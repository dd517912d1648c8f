import { Group } from '@mantine/core';
import { Ban, Pause, Play, RotateCcw, RotateCw, type LucideIcon } from 'lucide-react';

import { ActionButton } from '../../components';
import { ACTION_WORDS, type BulkAction } from '../../model/bulkJobs';
import type { Status } from './filters';
import { MAX_PICKED, type Selection } from './selection';

export const ACTIONS: Record<BulkAction, { Icon: LucideIcon; statuses: Status[]; effect: string; danger?: boolean }> = {
  pause: {
    Icon: Pause,
    statuses: ['RUNNING'],
    effect:
      'No new task starts in a run until it is resumed. Workers still get its queued tasks, and its sub-workflows go on unless they are selected too.',
  },
  resume: { Icon: Play, statuses: ['PAUSED'], effect: 'Each run continues from where it was paused.' },
  retry: {
    Icon: RotateCw,
    statuses: ['FAILED', 'TIMED_OUT', 'TERMINATED'],
    effect:
      'The tasks that did not succeed run again, and sub-workflows resume where they stopped. A task that is kept does not run again, even if a failure workflow has undone it.',
  },
  restart: {
    Icon: RotateCcw,
    statuses: ['COMPLETED', 'FAILED', 'TIMED_OUT', 'TERMINATED'],
    danger: true,
    effect:
      'Every task runs again from the beginning, with its side effects, in sub-workflows too. The earlier attempts stay in each run’s history.',
  },
  terminate: {
    Icon: Ban,
    statuses: ['RUNNING', 'PAUSED', 'FAILED', 'TIMED_OUT'],
    danger: true,
    effect: 'Open tasks and sub-workflows are cancelled, and then finally tasks run.',
  },
};

interface Props {
  selection: Selection;
  count: number;
  onChoose: (action: BulkAction) => void;
}

export function BulkActions({ selection, count, onChoose }: Props) {
  const whyNot = !count
    ? 'Select some runs first.'
    : selection.ids.size > MAX_PICKED && `At most ${MAX_PICKED} runs can be picked. Use the filters, and select all.`;
  return (
    <Group gap={6}>
      {(Object.keys(ACTIONS) as BulkAction[]).map((action) => (
        <ActionButton
          key={action}
          Icon={ACTIONS[action].Icon}
          needs="operate"
          whyNot={whyNot}
          onClick={() => onChoose(action)}
        >
          {ACTION_WORDS[action].verb}
        </ActionButton>
      ))}
    </Group>
  );
}
