import { Group, Table } from '@mantine/core';

import { Duration, formatDuration, StatusIcon } from '../../../components';
import { toneOf } from '../../../graph/nodes';
import type { TaskRow } from '../../../model/runTasks';
import classes from '../Run.module.css';
import { SPAN_NAMES, spansOf, timeIn } from './spans';
import { TaskName, TaskRows } from './TaskRows';
import styles from './Timeline.module.css';
import type { Outline } from '../useOutline';

const TICKS = [0, 0.25, 0.5, 0.75, 1];

export function Timeline({ outline: { run, tasks, now } }: { outline: Outline }) {
  const legend = (
    <Group gap="sm" ml="auto" fz="xs" c="dimmed">
      {Object.entries(SPAN_NAMES).map(([kind, name]) => (
        <span key={kind} className={styles.key} style={toneOf('COMPLETED')}>
          <i className={styles.span} data-kind={kind} />
          {name}
        </span>
      ))}
    </Group>
  );
  return (
    <TaskRows tasks={tasks} aside={legend}>
      {(rows) => <Chart rows={rows} origin={run.startTime} now={now} />}
    </TaskRows>
  );
}

/** The axis covers the rows of this page, and is labelled with the time since the run's start. */
function Chart({ rows, origin, now }: { rows: TaskRow[]; origin: number; now: number }) {
  const from = Math.min(...rows.map((row) => row.scheduledTime));
  // A shorter axis would repeat its labels, which are whole milliseconds.
  const length = Math.max(4, ...rows.map((row) => (row.endTime ?? now) - from));
  const share = (ms: number) => `${(ms / length) * 100}%`;
  return (
    <Table stickyHeader layout="fixed" aria-label="Timeline" className={classes.table} verticalSpacing={5}>
      <Table.Thead>
        <Table.Tr>
          <Table.Th className={styles.names}>Task</Table.Th>
          <Table.Th aria-label="Time since the start">
            <div className={styles.axis}>
              {TICKS.map((tick) => (
                <span key={tick} style={{ left: share(tick * length), translate: `-${tick * 100}%` }}>
                  {formatDuration(from + tick * length - origin)}
                </span>
              ))}
            </div>
          </Table.Th>
          <Table.Th w={104} ta="right" className={classes.minor}>
            Queue wait
          </Table.Th>
          <Table.Th w={96} ta="right" className={classes.roomy}>
            Took
          </Table.Th>
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map((row) => {
          const spans = spansOf(row, now);
          const about = spans
            .map((span) => `${SPAN_NAMES[span.kind]} ${formatDuration(span.to - span.from)}`)
            .join(', ');
          return (
            <Table.Tr key={row.taskId}>
              <Table.Td>
                <Group gap={6} wrap="nowrap">
                  <StatusIcon status={row.status} size={14} />
                  <TaskName row={row} />
                </Group>
              </Table.Td>
              <Table.Td py={0}>
                <div className={styles.track} style={toneOf(row.status)} role="img" aria-label={about || 'No time'}>
                  {spans.map(({ kind, ...span }) => (
                    <i
                      key={kind}
                      className={styles.span}
                      data-kind={kind}
                      style={{ left: share(span.from - from), width: share(span.to - span.from) }}
                    />
                  ))}
                </div>
              </Table.Td>
              <Table.Td ta="right" className={classes.minor}>
                <Duration ms={timeIn(spans, 'queue')} />
              </Table.Td>
              <Table.Td ta="right" className={classes.roomy}>
                <Duration ms={timeIn(spans, 'work', 'waiting')} />
              </Table.Td>
            </Table.Tr>
          );
        })}
      </Table.Tbody>
    </Table>
  );
}
