import { Button } from '@mantine/core';
import { Check, Inbox, StepForward, X } from 'lucide-react';
import { Link } from 'react-router';

import { ActionButton } from '../../../components';
import { isOpen, type RunTasks, type TaskRow } from '../../../model/runTasks';
import { typeOf } from '../../../model/taskTypes';
import type { Run } from '../useOutline';
import { useOpenDialog } from './Dialogs';
import { EndTaskDialog } from './EndTaskDialog';
import { RerunDialog } from './recovery/dialogs';
import { whyNotRerun } from './refusals';

export function InboxButton({ taskId }: { taskId: string }) {
  const to = `/inbox?${new URLSearchParams({ task: taskId })}`;
  return (
    <Button component={Link} to={to} variant="default" size="xs" leftSection={<Inbox size={14} aria-hidden />}>
      Answer in the Inbox
    </Button>
  );
}

/** The ways to end a task that waits for something outside. Other tasks have none. */
export function EndTaskButtons({ row, tasks }: { row: TaskRow; tasks: RunTasks }) {
  const open = useOpenDialog();
  const { awaitsExternalResult, isForPerson } = typeOf(row);
  if (!isOpen(row)) return null;
  if (isForPerson) return <InboxButton taskId={row.taskId} />;
  if (!awaitsExternalResult && !tasks.step(row.ref)?.asyncComplete) return null;
  return (
    <>
      <ActionButton Icon={Check} needs="act" onClick={() => open((props) => <EndTaskDialog {...props} row={row} />)}>
        Complete
      </ActionButton>
      <ActionButton Icon={X} needs="act" onClick={() => open((props) => <EndTaskDialog {...props} row={row} fails />)}>
        Fail
      </ActionButton>
    </>
  );
}

export function RerunButton({ run, row }: { run: Run; row: TaskRow }) {
  const open = useOpenDialog();
  return (
    <ActionButton
      Icon={StepForward}
      needs="operate"
      whyNot={whyNotRerun(run, row)}
      onClick={() => open((props) => <RerunDialog {...props} row={row} />)}
    >
      Rerun from here
    </ActionButton>
  );
}
