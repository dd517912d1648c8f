import { Stack, Text } from '@mantine/core';
import { useLocation } from 'react-router';

import { Aside, DataTable, TextLink, Time, type Column } from '../../components';
import { AnswerButtons, type useAnswerDialog } from './AnswerButtons';
import { correlationIdOf, Lateness, workflowPath } from './Context';
import { inOneLine } from './Facts';
import { OutcomeBadge, whoDecided } from './Outcome';
import { namesOf, titleOf, type Task } from './tasks';

function preview({ inputData }: Task) {
  if (!inputData) return 'The details are too long to show here';
  return inOneLine(inputData).slice(0, 400);
}

function Summary({ task }: { task: Task }) {
  // The link keeps the list's filters, for the way back.
  const params = new URLSearchParams(useLocation().search);
  params.set('task', task.taskId);
  const [earlier] = task.earlier ?? [];
  return (
    <>
      <TextLink to={`/inbox?${params}`} fw={600} fz="md">
        {titleOf(task)}
      </TextLink>
      <Text size="xs" c="dimmed" lineClamp={2}>
        {[task.description, !task.outcome && preview(task)].filter(Boolean).join(' · ')}
      </Text>
      {earlier && (
        <Text size="xs" c="var(--tone-warn)" lineClamp={2}>
          Asked again. {whoDecided(earlier)} before{earlier.comment ? `: “${earlier.comment}”` : '.'}
        </Text>
      )}
      {task.refusal && (
        <Text size="xs" c="dimmed" fs="italic" lineClamp={2}>
          {task.refusal}
        </Text>
      )}
    </>
  );
}

function due(task: Task) {
  if (!task.dueTime && !task.timeoutTime) return null;
  return (
    <Stack gap={2}>
      {task.dueTime && <Time value={task.dueTime} />}
      <Lateness task={task} />
      {task.timeoutTime && (
        <Text size="xs" c="dimmed">
          Times out <Time value={task.timeoutTime} />
        </Text>
      )}
    </Stack>
  );
}

const FIRST: Column<Task>[] = [
  { name: 'Task', wraps: true, cell: (task) => <Summary task={task} /> },
  {
    name: 'Workflow',
    width: 170,
    cell: (task) => (
      <>
        <Text inherit className="wrap" style={{ whiteSpace: 'normal' }}>
          {workflowPath(task)}
          {task.workflowStatus === 'PAUSED' && ' (paused)'}
        </Text>
        <Aside>{correlationIdOf(task)}</Aside>
      </>
    ),
  },
];

const DECIDED: Column<Task>[] = [
  ...FIRST,
  { name: 'Decision', width: 130, cell: ({ outcome }) => outcome && <OutcomeBadge outcome={outcome} /> },
  { name: 'Decided by', width: 130, cell: ({ outcome }) => outcome?.answeredBy },
  { name: 'Decided', width: 104, cell: ({ outcome }) => <Time value={outcome?.endTime} /> },
  {
    name: 'Comment',
    wraps: true,
    cell: ({ outcome }) => {
      const words = outcome?.comment ?? outcome?.reason;
      return (
        words && (
          <Text inherit lineClamp={3}>
            {words}
          </Text>
        )
      );
    },
  },
];

export function TaskTable({ tasks, onChoose }: { tasks: Task[]; onChoose: ReturnType<typeof useAnswerDialog>[1] }) {
  const open: Column<Task>[] = [
    ...FIRST,
    { name: 'Assigned to', width: 150, cell: (task) => namesOf(task.assignees) },
    { name: 'Opened', width: 100, cell: (task) => <Time value={task.scheduledTime} /> },
    { name: 'Due', width: 136, cell: due },
    { name: 'Answer', heading: null, width: 216, cell: (task) => <AnswerButtons task={task} onChoose={onChoose} /> },
  ];
  const columns = tasks[0]?.outcome ? DECIDED : open;
  return <DataTable label="Human tasks" rows={tasks} keyOf={(task) => task.taskId} columns={columns} />;
}
