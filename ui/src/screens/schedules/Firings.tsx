import { Pagination, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, type Schemas } from '../../api';
import { Aside, DataTable, Loaded, Panel, RunLink, Time, type Column } from '../../components';
import { quoted } from '../../format';
import { OutcomeBadge, REFETCH_MS } from './health';
import { ZonedTime } from './ZonedTime';

type Firing = Schemas['ScheduleExecution'];

const PAGE_SIZE = 10;
const ORIGINS = { SCHEDULE: undefined, BACKFILL: 'Backfill', RUN_NOW: 'Run now' };

// `state` has only Conductor's values, and `outcome` is present where it differs.
const outcomeOf = ({ outcome, state }: Firing) => outcome ?? (state === 'POLLED' ? 'QUEUED' : state);

const COLUMNS: Column<Firing>[] = [
  {
    name: 'Scheduled for',
    width: 250,
    cell: ({ scheduledTime, zoneId, origin, requestedBy }) => (
      <>
        <ZonedTime time={scheduledTime} zoneId={zoneId} />
        <Aside>{origin && [ORIGINS[origin], requestedBy].filter(Boolean).join(' by ')}</Aside>
      </>
    ),
  },
  { name: 'Outcome', width: 140, cell: (firing) => <OutcomeBadge outcome={outcomeOf(firing)} /> },
  {
    name: 'Details',
    wraps: true,
    cell: (firing) =>
      outcomeOf(firing) === 'QUEUED' ? (
        <>
          Joined the queue <Time value={firing.executionTime} />
        </>
      ) : firing.workflowId ? (
        <RunLink id={firing.workflowId} />
      ) : (
        firing.reason
      ),
  },
];

/** A schedule's history, with the firings that wait in its queue. */
export function Firings({ name }: { name: string }) {
  const [wanted, setWanted] = useState(1);
  const query = {
    query: `scheduleName=${quoted(name)}`,
    sort: 'executionTime:DESC',
    start: (wanted - 1) * PAGE_SIZE,
    size: PAGE_SIZE,
  };
  const firings = useQuery({
    queryKey: ['schedules', 'firings', query],
    queryFn: ({ signal }) => api.get('/api/scheduler/search/executions', { query, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: REFETCH_MS,
  });
  const pages = Math.max(Math.ceil((firings.data?.totalHits ?? 0) / PAGE_SIZE), 1);
  if (firings.data && wanted > pages) setWanted(pages);
  return (
    <Loaded query={firings}>
      {({ results }) =>
        results.length ? (
          <>
            <Panel>
              <DataTable label="Latest firings" columns={COLUMNS} rows={results} keyOf={(each) => each.executionId} />
            </Panel>
            <Pagination
              size="sm"
              hideWithOnePage
              total={pages}
              value={wanted}
              onChange={setWanted}
              getControlProps={(control) => ({ 'aria-label': control === 'next' ? 'Next page' : 'Previous page' })}
            />
          </>
        ) : (
          <Text inherit c="dimmed">
            It has not fired yet.
          </Text>
        )
      }
    </Loaded>
  );
}
