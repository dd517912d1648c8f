import { Table } from '@mantine/core';

import { Duration, StatusBadge, Time } from '../../../components';
import { typeOf } from '../../../model/taskTypes';
import classes from '../Run.module.css';
import { spansOf, timeIn } from './spans';
import { TaskName, TaskRows } from './TaskRows';
import type { Outline } from '../useOutline';

export function TaskList({ outline: { tasks, now } }: { outline: Outline }) {
  return (
    <TaskRows tasks={tasks}>
      {(rows) => (
        <Table stickyHeader layout="fixed" aria-label="Tasks" className={classes.table}>
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Task</Table.Th>
              <Table.Th className={classes.minor}>Type</Table.Th>
              <Table.Th className={classes.statusColumn}>Status</Table.Th>
              <Table.Th w={190} className={classes.minor}>
                Scheduled
              </Table.Th>
              <Table.Th w={104} ta="right" className={classes.roomy}>
                Queue wait
              </Table.Th>
              <Table.Th w={96} ta="right">
                Took
              </Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {rows.map((row) => {
              const spans = spansOf(row, now);
              return (
                <Table.Tr key={row.taskId}>
                  <Table.Td>
                    <TaskName row={row} />
                  </Table.Td>
                  <Table.Td className={`${classes.minor} clip`} c="dimmed">
                    {typeOf(row).label}
                    {row.name !== row.ref && typeOf(row).isForWorker && ` · ${row.name}`}
                  </Table.Td>
                  <Table.Td py={0} className="clip">
                    <StatusBadge status={row.status} />
                  </Table.Td>
                  <Table.Td className={classes.minor}>
                    <Time value={row.scheduledTime} absolute />
                  </Table.Td>
                  <Table.Td ta="right" className={classes.roomy}>
                    <Duration ms={timeIn(spans, 'queue')} />
                  </Table.Td>
                  <Table.Td ta="right">
                    <Duration ms={timeIn(spans, 'work', 'waiting')} />
                  </Table.Td>
                </Table.Tr>
              );
            })}
          </Table.Tbody>
        </Table>
      )}
    </TaskRows>
  );
}
