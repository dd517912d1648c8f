/** When a task is due, and the runs that it belongs to. */

import { Group, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { AlarmClock, ChevronsUp } from 'lucide-react';
import { useState } from 'react';

import { api, type Schemas } from '../../api';
import { useIsOnlyApprover } from '../../api/roles';
import { Loaded, Time, ToneBadge } from '../../components';
import { Values } from './Facts';
import classes from './Inbox.module.css';
import { runsOf, type Task } from './tasks';

export function Lateness({ task }: { task: Task }) {
  if (!task.overdue || task.outcome) return null;
  return (
    <Group gap={4}>
      <ToneBadge tone="bad" Icon={AlarmClock}>
        Overdue
      </ToneBadge>
      {task.escalated && (
        <ToneBadge tone="warn" Icon={ChevronsUp}>
          Escalated
        </ToneBadge>
      )}
    </Group>
  );
}

export const timeFact = (ms?: number | null) =>
  ms ? (
    <>
      <Time value={ms} absolute /> (<Time value={ms} />)
    </>
  ) : undefined;

/** Such as "order › refund". */
export const workflowPath = (task: Task) =>
  runsOf(task)
    .map((run) => run.workflowType)
    .join(' › ');

export const correlationIdOf = (task: Task) => runsOf(task).find((run) => run.correlationId)?.correlationId;

/** A run's input, which is read only when the person opens it. An approver sees only the task's own input. */
export function RunInput({ run, isOpenAtFirst = false }: { run: Schemas['ParentRun']; isOpenAtFirst?: boolean }) {
  const [isOpen, setOpen] = useState(isOpenAtFirst);
  const isOnlyApprover = useIsOnlyApprover();
  const input = useQuery({
    queryKey: ['run-input', run.workflowId],
    queryFn: async ({ signal }) => {
      const path = { workflow_id: run.workflowId };
      return (await api.get('/api/workflow/{workflow_id}', { path, query: { includeTasks: false }, signal })).input;
    },
    enabled: isOpen && !isOnlyApprover,
  });
  if (isOnlyApprover) return null;
  return (
    <details className={classes.context} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>What “{run.workflowType}” was started with</summary>
      {isOpen && (
        <Loaded query={input}>
          {(value) =>
            Object.keys(value).length ? (
              <Values label={`Input of ${run.workflowType}`} value={value} />
            ) : (
              <Text size="sm" c="dimmed">
                It has no input.
              </Text>
            )
          }
        </Loaded>
      )}
    </details>
  );
}
