import { Button, CloseButton, Group, Paper, Stack, Tabs, Text, Title } from '@mantine/core';
import { ArrowUpRight } from 'lucide-react';
import { useEffect, useRef } from 'react';
import { Link } from 'react-router';

import { Copy, Duration, JsonView, Loaded, StatusBadge, Time, TextLink } from '../../../components';
import { toneOf } from '../../../graph/nodes';
import { isOpen, nameOf, type TaskRow } from '../../../model/runTasks';
import { typeOf } from '../../../model/taskTypes';
import { runLink } from '../../../links';
import { Facts } from '../Facts';
import classes from '../Run.module.css';
import { Payload } from '../RunData';
import { tokensInWords, useTaskTokens } from '../Tokens';
import { SPAN_NAMES, spansOf } from './spans';
import { EndTaskButtons, RerunButton } from '../actions/TaskActions';
import { Decision } from './Decision';
import { Attempts, Logs } from './TaskHistory';
import { useTask, type Task } from './useTask';
import type { Outline, Run } from '../useOutline';
import { useView } from '../useView';

/** Takes the focus for each task that is opened, and gives it back on closing. */
function useFocusFor(taskId: string) {
  const panel = useRef<HTMLDivElement>(null);
  const opener = useRef<Element>(null);
  useEffect(() => {
    if (panel.current?.contains(document.activeElement)) return;
    opener.current = document.activeElement;
    panel.current?.focus({ preventScroll: true });
    // In a narrow window the panel is below the view that it was opened from.
    panel.current?.scrollIntoView({ block: 'nearest' });
  }, [taskId]);
  return [panel, () => opener.current instanceof HTMLElement && opener.current.focus()] as const;
}

export function TaskPanel({ outline: { run, tasks, now }, row }: { outline: Outline; row: TaskRow }) {
  const [, change] = useView();
  const [panel, returnFocus] = useFocusFor(row.taskId);
  const [task, attempts] = [useTask(row), tasks.attempts(row)];
  const reason = task.data?.reasonForIncompletion;
  const { startedRunKey } = typeOf(row);
  const started = startedRunKey && task.data?.outputData[startedRunKey];
  const child = row.subWorkflowId ?? (typeof started === 'string' && started);
  function close() {
    returnFocus();
    change({ task: undefined });
  }
  return (
    <Paper
      ref={panel}
      component="section"
      aria-label="Task"
      tabIndex={-1}
      withBorder
      className={classes.panel}
      // React also bubbles key events here from dialogs, which are outside the panel in the DOM.
      onKeyDown={(event) => event.key === 'Escape' && event.currentTarget.contains(event.target as Node) && close()}
    >
      <Group wrap="nowrap" gap="xs" align="flex-start" className={classes.panelHead}>
        <Group gap="4px 10px" miw={0}>
          <Title order={2} fz="lg" lh="22px" className="wrap" lineClamp={3} title={nameOf(row)}>
            {nameOf(row)}
          </Title>
          <StatusBadge status={row.status} />
        </Group>
        <CloseButton size="sm" ml="auto" aria-label="Close the task" onClick={close} />
      </Group>
      <Stack gap={8} p="sm" pt={0}>
        {reason && (
          <Text size="sm" className={`${classes.taskReason} wrap`} style={toneOf(row.status)}>
            {isOpen(row) && !!row.retryCount && 'The previous attempt: '}
            {reason}
          </Text>
        )}
        <Group gap={6}>
          <EndTaskButtons row={row} tasks={tasks} />
          {child && (
            <Button
              component={Link}
              to={runLink(child)}
              variant="default"
              size="xs"
              leftSection={<ArrowUpRight size={14} />}
            >
              Open its run
            </Button>
          )}
          <RerunButton run={run} row={row} />
        </Group>
      </Stack>
      <Tabs defaultValue="data" keepMounted={false}>
        <Tabs.List aria-label="Views of the task">
          <Tabs.Tab value="data">Details</Tabs.Tab>
          <Tabs.Tab value="logs">Logs</Tabs.Tab>
          <Tabs.Tab value="attempts">
            Attempts <span className={classes.count}>{attempts.length.toLocaleString()}</span>
          </Tabs.Tab>
          <Tabs.Tab value="definition">Definition</Tabs.Tab>
        </Tabs.List>
        <Tabs.Panel value="data" p="sm">
          <Stack key={row.taskId} gap="sm">
            {typeOf(row).isForPerson && <Decision row={row} />}
            <TaskFacts
              run={run}
              row={row}
              task={task.data}
              now={now}
              isOfItem={!!tasks.byId.get(row.loopId ?? '')?.items}
            />
            <Loaded query={task}>
              {({ inputData, outputData }) => (
                <>
                  <Payload order={3} title="Input" value={inputData} />
                  <Payload order={3} title="Output" value={outputData} />
                </>
              )}
            </Loaded>
          </Stack>
        </Tabs.Panel>
        <Tabs.Panel value="logs">
          <Logs key={row.taskId} row={row} />
        </Tabs.Panel>
        <Tabs.Panel value="attempts">
          <Attempts attempts={attempts} now={now} />
        </Tabs.Panel>
        <Tabs.Panel value="definition" p="sm">
          <Loaded query={task}>
            {({ workflowTask }) => (
              <JsonView key={row.taskId} label="Definition" value={workflowTask} maxHeight="none" />
            )}
          </Loaded>
        </Tabs.Panel>
      </Tabs>
    </Paper>
  );
}

function TaskFacts({
  run,
  row,
  task,
  now,
  isOfItem,
}: {
  run: Run;
  row: TaskRow;
  task?: Task;
  now: number;
  isOfItem: boolean;
}) {
  const spans = spansOf(row, now).map(({ kind, from, to }) => [
    SPAN_NAMES[kind],
    <Duration key={kind} ms={to - from} />,
  ]);
  const { label, hasItems, isForWorker, polls, endsWhenDue } = typeOf(row);
  const tokens = useTaskTokens(run, row);
  const dueName = polls ? 'Next poll' : endsWhenDue ? 'Ends' : 'Due';
  return (
    <Facts
      of={{
        Type: label,
        Queue: isForWorker && task && (
          <TextLink to={`/queues?${new URLSearchParams({ name: task.taskType })}`}>
            {task.domain ? `${task.domain}:${task.taskType}` : task.taskType}
          </TextLink>
        ),
        Worker: task?.workerId,
        Cache: task?.cached && 'The output is from the cache',
        Tokens: tokensInWords(tokens),
        Case: row.selectedCase,
        Iteration: !isOfItem && row.iteration,
        'Item index': isOfItem && String((row.iteration ?? 1) - 1),
        [hasItems ? 'Items started' : 'Iterations']: row.passes,
        Polls: (polls || (row.pollCount ?? 0) > 1) && row.pollCount,
        [dueName]: isOpen(row) && (row.dueTime ?? 0) > now && <Time value={row.dueTime} absolute />,
        Scheduled: <Time value={row.scheduledTime} absolute />,
        ...Object.fromEntries(spans),
        Id: (
          <>
            <span className="mono clip">{row.taskId}</span>
            <Copy text={row.taskId} what="the task's id" />
          </>
        ),
      }}
    />
  );
}
