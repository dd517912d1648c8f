import { Text } from '@mantine/core';
import { Activity, CircleDashed, CirclePause, Hourglass, Pause as PauseIcon, Play, TriangleAlert } from 'lucide-react';

import { ActionButton, Aside, DataTable, Duration, Time, ToneBadge } from '../../components';
import { counted } from '../../format';
import { PauseText } from './PauseDialogs';
import { inWords, queueName, type Pause, type Row } from './queues';

const BADGES = {
  paused: { tone: 'wait', Icon: CirclePause, children: 'Paused' },
  unpolled: { tone: 'bad', Icon: TriangleAlert, children: 'Nobody polls' },
  behind: { tone: 'warn', Icon: Hourglass, children: 'Long wait' },
  polled: { tone: 'good', Icon: Activity, children: 'Polled' },
  busy: { tone: 'busy', Icon: Activity, children: 'Working' },
  idle: { tone: 'idle', Icon: CircleDashed, children: 'No recent poll' },
} as const;

const countColumn = (name: string, field: 'ready' | 'delayed' | 'running') => ({
  name,
  width: 76,
  right: true,
  cell: ({ queue }: Row) =>
    queue && (
      <Text span inherit className="figure" c={queue[field] ? undefined : 'dimmed'} fw={queue[field] ? 600 : undefined}>
        {queue[field].toLocaleString()}
      </Text>
    ),
});

function QueueName({ taskType, domain, queue, pause, widerPause }: Row) {
  return (
    <>
      <Text inherit fw={500}>
        {taskType}
      </Text>
      <Text size="xs" c="dimmed" component="div">
        {pause && (
          <div>
            <PauseText pause={pause} where={domain ? undefined : 'in every domain'} />
          </div>
        )}
        {widerPause && (
          <div>
            <PauseText pause={widerPause} where="in every domain" />
          </div>
        )}
        {Boolean(queue?.heldSystemTasks) && <div>Holds {counted(queue?.heldSystemTasks ?? 0, 'system task')}.</div>}
      </Text>
    </>
  );
}

interface Props {
  rows: Row[];
  onPause: (row: Row) => void;
  onResume: (pause: Pause) => void;
}

export function QueuesTable({ rows, onPause, onResume }: Props) {
  function action(row: Row) {
    const { pause, widerPause, taskType } = row;
    const verb = pause ? 'Resume' : 'Pause';
    return (
      <ActionButton
        Icon={pause ? Play : PauseIcon}
        needs="operate"
        aria-label={`${verb} ${inWords(row)}`}
        whyNot={pause && widerPause && `${taskType} is paused in every domain. Resume that first.`}
        onClick={() => (pause ? onResume(pause) : onPause(row))}
      >
        {verb}
      </ActionButton>
    );
  }

  return (
    <DataTable
      label="Queues"
      rows={rows}
      keyOf={queueName}
      columns={[
        { name: 'Status', width: 140, cell: (row) => <ToneBadge {...BADGES[row.health]} /> },
        { name: 'Task type', wraps: true, cell: (row) => <QueueName {...row} /> },
        { name: 'Domain', width: 90, cell: (row) => row.domain },
        countColumn('Ready', 'ready'),
        countColumn('Delayed', 'delayed'),
        countColumn('Running', 'running'),
        {
          name: 'Longest wait',
          width: 104,
          right: true,
          cell: ({ queue }) => <Duration ms={queue?.ready ? queue.oldestAgeMs : null} />,
        },
        {
          name: 'Last poll',
          width: 130,
          cell: ({ queue }) =>
            queue && (
              <>
                {queue.lastPollTime ? <Time value={queue.lastPollTime} /> : 'never'}
                <Aside>{queue.lastWorkerId}</Aside>
              </>
            ),
        },
        { name: 'Actions', heading: null, width: 116, right: true, cell: action },
      ]}
    />
  );
}
