import { Anchor, Group, Table } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { ScrollText } from 'lucide-react';
import { useState, type ReactNode } from 'react';

import { api, type Schemas } from '../../../api';
import { Duration, Empty, formatTime, Loaded, StatusIcon, Time } from '../../../components';
import { isOpen, type TaskRow } from '../../../model/runTasks';
import classes from '../Run.module.css';
import { spansOf, timeIn } from './spans';
import { useView } from '../useView';

const AT_ONCE = 200;

/** Shows the last items of a long list, with a button for earlier ones. */
function Latest<T>({ of, children }: { of: T[]; children: (shown: T[]) => ReactNode }) {
  const [limit, setLimit] = useState(AT_ONCE);
  return (
    <>
      {of.length > limit && (
        <Anchor component="button" fz="sm" m="sm" mb={0} onClick={() => setLimit(limit + AT_ONCE)}>
          Show earlier ones ({(of.length - limit).toLocaleString()})
        </Anchor>
      )}
      {children(of.slice(-limit))}
    </>
  );
}

export function LogLines({ lines }: { lines: Schemas['LogView'][] }) {
  return (
    <Latest of={lines}>
      {(shown) => (
        <ol className={`${classes.logs} mono`} aria-label="Logs">
          {shown.map(({ createdTime, log }, index) => (
            <li key={index}>
              <time title={formatTime(createdTime)}>{formatTime(createdTime).slice(11)}</time>
              <span className="wrap">{log}</span>
            </li>
          ))}
        </ol>
      )}
    </Latest>
  );
}

export function Logs({ row }: { row: TaskRow }) {
  const logs = useQuery({
    queryKey: ['logs', row.taskId, row.status],
    queryFn: async ({ signal }) =>
      (await api.get('/api/tasks/{task_id}/log', { path: { task_id: row.taskId }, signal })) ?? [],
    refetchInterval: isOpen(row) && 3000,
  });
  return (
    <Loaded query={logs}>
      {(lines) =>
        lines.length ? (
          <LogLines lines={lines} />
        ) : (
          <Empty title="No logs" Icon={ScrollText}>
            Lines that a worker logs for this attempt appear here.
          </Empty>
        )
      }
    </Loaded>
  );
}

export function Attempts({ attempts, now }: { attempts: TaskRow[]; now: number }) {
  const [view, change] = useView();
  return (
    <Latest of={attempts}>
      {(shown) => (
        <Table aria-label="Attempts" className={classes.table}>
          <Table.Thead>
            <Table.Tr>
              <Table.Th>Attempt</Table.Th>
              <Table.Th>Scheduled</Table.Th>
              <Table.Th ta="right">Took</Table.Th>
            </Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {shown.map((row) => (
              <Table.Tr key={row.taskId}>
                <Table.Td>
                  <Group gap={6} wrap="nowrap">
                    <StatusIcon status={row.status} size={14} />
                    <button
                      type="button"
                      className={classes.name}
                      aria-pressed={view.task === row.taskId}
                      onClick={() => change({ task: row.taskId })}
                    >
                      Attempt {(row.retryCount ?? 0) + 1}
                    </button>
                  </Group>
                </Table.Td>
                <Table.Td>
                  <Time value={row.scheduledTime} absolute />
                </Table.Td>
                <Table.Td ta="right">
                  <Duration ms={timeIn(spansOf(row, now), 'work', 'waiting')} />
                </Table.Td>
              </Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      )}
    </Latest>
  );
}
