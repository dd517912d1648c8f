import { Anchor, Group, SegmentedControl } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api } from '../../../api';
import { Aside, DataTable, Empty, Loaded, StatusIcon, Time, type Column } from '../../../components';
import { PageButtons, usePages } from '../PageButtons';
import classes from '../Run.module.css';
import { isRunOpen, type Outline } from '../useOutline';
import { useView } from '../useView';
import { EventDetails } from './EventDetails';
import { describe, hasPayloads, type HistoryEvent } from './events';

const PAGE_SIZE = 100;
const ORDERS = [
  { value: 'oldest', label: 'Oldest first' },
  { value: 'newest', label: 'Newest first' },
];

export function History({ outline }: { outline: Outline }) {
  const [view, change] = useView();
  const newestFirst = view.order === 'newest';
  return (
    <div className={classes.rows}>
      <Group p="xs" style={{ borderBottom: '1px solid var(--line)' }}>
        <SegmentedControl
          size="xs"
          aria-label="Order"
          data={ORDERS}
          value={newestFirst ? 'newest' : 'oldest'}
          onChange={(order) => change({ order: order === 'newest' ? order : undefined })}
        />
      </Group>
      <Events key={String(newestFirst)} outline={outline} newestFirst={newestFirst} />
    </div>
  );
}

function Events({ outline: { run, tasks }, newestFirst }: { outline: Outline; newestFirst: boolean }) {
  const [, change] = useView();
  const [opened, setOpened] = useState<HistoryEvent>();
  const pages = usePages('0');
  const page = useQuery({
    queryKey: ['history', run.workflowId, run.status, run.endTime, newestFirst, pages.start],
    queryFn: ({ signal }) =>
      api.get('/api/podium/workflows/{workflow_id}/history', {
        path: { workflow_id: run.workflowId },
        query: { start: pages.start, size: PAGE_SIZE, newestFirst },
        signal,
      }),
    placeholderData: keepPreviousData,
    // Only the page with the newest events changes. That of an ended run can still get a worker's late result.
    refetchInterval: ({ state }) =>
      (newestFirst ? pages.number === 1 : !state.data?.nextStart) && (isRunOpen(run) ? 2000 : 10_000),
  });

  const columns: Column<HistoryEvent>[] = [
    { name: 'Time', width: 180, cell: ({ time }) => <Time value={time} absolute /> },
    {
      name: 'Event',
      width: '28%',
      cell: (event) => (
        <>
          <div className={classes.event}>
            <StatusIcon status={event.reportedStatus ?? event.status} size={14} />
            {describe(event)}
          </div>
          <Aside>{event.reason}</Aside>
          {(hasPayloads(event) || event.reason) && (
            <Anchor component="button" fz="xs" onClick={() => setOpened(event)}>
              {event.taskId && event.input ? 'Input and output' : 'Details'}
            </Anchor>
          )}
        </>
      ),
    },
    {
      name: 'Task',
      width: '16%',
      cell: ({ taskId, referenceTaskName }) =>
        taskId && tasks.byId.has(taskId) ? (
          <Anchor
            component="button"
            title={referenceTaskName ?? ''}
            className="clip"
            maw="100%"
            display="block"
            onClick={() => change({ task: taskId })}
          >
            {referenceTaskName}
          </Anchor>
        ) : (
          referenceTaskName
        ),
    },
    { name: 'Worker', width: 120, cell: (event) => event.workerId },
    { name: 'Cause', width: 110, cell: (event) => event.cause },
    { name: 'Actor', width: 110, cell: (event) => event.actor },
  ];

  return (
    <>
      <Loaded query={page}>
        {({ events, nextStart }) => (
          <>
            <div key={pages.start} className={classes.scroller} tabIndex={0}>
              {events.length ? (
                <DataTable
                  label="History"
                  columns={columns}
                  rows={events}
                  keyOf={(event) => String(events.indexOf(event))}
                />
              ) : (
                <Empty title="Nothing has happened yet" />
              )}
            </div>
            <PageButtons pages={pages} next={nextStart} isStale={page.isPlaceholderData} />
          </>
        )}
      </Loaded>
      {opened && <EventDetails event={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}
