import { Group } from '@mantine/core';
import { Check, PenLine, X } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';

import { ActionButton } from '../../components';
import classes from './Inbox.module.css';
import type { Task, Verb } from './tasks';

const AnswerDialog = lazy(async () => ({ default: (await import('./AnswerDialog')).AnswerDialog }));

const ICONS = { Approve: Check, Reject: X, Answer: PenLine };

interface Choice {
  task: Task;
  verb: Verb;
}

/** Render the dialog outside the task's row, so that it stays when someone else answers and the row goes. */
export function useAnswerDialog() {
  const [choice, open] = useState<Choice>();
  const dialog = choice && (
    <Suspense>
      <AnswerDialog key={choice.task.taskId + choice.verb} {...choice} onClose={() => open(undefined)} />
    </Suspense>
  );
  return [dialog, open] as const;
}

interface Props {
  task: Task;
  onChoose: (choice: Choice) => void;
  isLarge?: boolean;
  whyNot?: string;
}

export function AnswerButtons({ task, onChoose, isLarge, whyNot }: Props) {
  const verbs: Verb[] = !task.asksForData ? ['Approve', 'Reject'] : task.hasForm ? ['Answer'] : ['Answer', 'Reject'];
  return (
    <Group
      gap={isLarge ? 'xs' : 6}
      justify={isLarge ? undefined : 'flex-end'}
      wrap="nowrap"
      className={classes.buttons}
    >
      {verbs.map((verb) => (
        <ActionButton
          key={verb}
          Icon={ICONS[verb]}
          needs={task.refusal && !task.assignees ? 'act' : undefined}
          whyNot={task.refusal ?? whyNot}
          {...(isLarge && { size: 'sm', px: 'lg', variant: verb === 'Reject' ? 'default' : 'filled' })}
          onClick={() => onChoose({ task, verb })}
        >
          {verb}
        </ActionButton>
      ))}
    </Group>
  );
}
