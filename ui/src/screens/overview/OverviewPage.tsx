import { SegmentedControl, SimpleGrid, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';

import { api, type Schemas } from '../../api';
import { formatDuration, Loaded, Page, Time } from '../../components';
import { useUrlState } from '../../useUrlState';
import { Attention } from './Attention';
import { BarChart } from './BarChart';
import { FirstSteps } from './FirstSteps';
import { Tiles } from './Tiles';

const WINDOWS = [
  { value: 'hour', label: 'Hour' },
  { value: 'day', label: 'Day' },
  { value: 'week', label: 'Week' },
] as const;

function Activity({ overview }: { overview: Schemas['Overview'] }) {
  const { buckets, bucketSeconds } = overview;
  const times = buckets.map((bucket) => bucket.startTime);
  const of = (field: keyof Schemas['Bucket']) => buckets.map((bucket) => bucket[field]);
  return (
    <>
      <Tiles overview={overview} />
      <Attention overview={overview} />
      <SimpleGrid cols={{ base: 1, md: 2 }} spacing="sm">
        <BarChart
          title="Runs started"
          summary="total"
          times={times}
          series={[{ name: 'Started', tone: 'busy', values: of('started') }]}
        />
        <BarChart
          title="Runs completed"
          summary="total"
          times={times}
          series={[{ name: 'Completed', tone: 'good', values: of('completed') }]}
        />
        <BarChart
          title="Failures"
          summary="total"
          times={times}
          series={[
            { name: 'Failed or timed out', tone: 'bad', values: of('failed') },
            { name: 'Terminated', tone: 'idle', values: of('terminated') },
          ]}
        />
        <BarChart
          title="Queue backlog"
          summary="peak"
          times={times}
          series={[{ name: 'Ready tasks', tone: 'wait', values: of('backlog') }]}
        />
      </SimpleGrid>
      <Text size="xs" c="dimmed">
        The charts begin at <Time value={times[0]} absolute />, and use that time zone. Each bar is{' '}
        {formatDuration(bucketSeconds * 1000)}, and the last is still filling. They count what happened, so a run that
        has been retried or removed since may still be in them.
      </Text>
    </>
  );
}

export function OverviewPage() {
  const url = useUrlState();
  const window = WINDOWS.find(({ value }) => value === url.get('window'))?.value ?? 'hour';
  const overview = useQuery({
    queryKey: ['overview', window],
    queryFn: ({ signal }) => api.get('/api/podium/overview', { query: { window }, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: window === 'hour' ? 5000 : 30_000,
  });
  return (
    <Page
      title="Overview"
      actions={
        overview.data?.hasRuns !== false && (
          <SegmentedControl
            size="xs"
            aria-label="Period"
            data={[...WINDOWS]}
            value={window}
            onChange={(value) => url.set({ window: value })}
          />
        )
      }
    >
      <Loaded query={overview}>
        {(found) =>
          found.hasRuns ? (
            <Activity overview={found} />
          ) : (
            <>
              {found.attention.length > 0 && <Attention overview={found} />}
              <FirstSteps hasDefinitions={found.hasDefinitions} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
