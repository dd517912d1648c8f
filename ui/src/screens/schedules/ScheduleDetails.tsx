import { Group, Stack, Text, Title } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { CalendarOff, ListX } from 'lucide-react';

import { api } from '../../api';
import { ActionButton, Empty, JsonView, Loaded, RunLink, TextLink } from '../../components';
import { counted } from '../../format';
import { definitionLink } from '../../links';
import { ActionButtons, type OpenDialog } from './actions/ActionButtons';
import { Firings } from './Firings';
import { healthQuery, policyOf, runsOf, StateBadge, type Health } from './health';
import { NextTimes } from './ZonedTime';

function Summary({ schedule, onOpen }: { schedule: Health; onOpen: OpenDialog }) {
  const { name, state, pausedReason, description, workflowName, workflowRegistered, openWorkflowId, queued } = schedule;
  return (
    <>
      <Group gap="xs">
        <StateBadge state={state} />
        {pausedReason}
      </Group>
      {description && <Text inherit>{description}</Text>}
      <Text inherit>
        It starts{' '}
        {workflowRegistered ? (
          <TextLink to={definitionLink(workflowName)} underline="always">
            {workflowName}
          </TextLink>
        ) : (
          `${workflowName}, which is ${workflowRegistered === false ? 'not registered' : 'defined in the schedule'}`
        )}
        . {policyOf(schedule.overlapPolicy).effect}
      </Text>
      <Group gap="4px 16px">
        <TextLink to={runsOf(name)}>All its runs</TextLink>
        {openWorkflowId && (
          <Group gap={6}>
            Open now: <RunLink id={openWorkflowId} />
          </Group>
        )}
      </Group>
      <ActionButtons schedule={schedule} onOpen={onOpen} />
      {queued > 0 && (
        <Group gap="xs">
          {counted(queued, 'firing')} queued
          <ActionButton Icon={ListX} needs="operate" onClick={() => onOpen('clearQueue', schedule)}>
            Clear queue
          </ActionButton>
        </Group>
      )}
    </>
  );
}

function Definition({ name, etag }: Health) {
  const stored = useQuery({
    queryKey: ['schedules', 'definition', name, etag],
    queryFn: ({ signal }) => api.get('/api/podium/schedules/{name}/definition', { path: { name }, signal }),
  });
  return <Loaded query={stored}>{(value) => <JsonView label="Schedule" value={value} />}</Loaded>;
}

export function ScheduleDetails({ name, onOpen }: { name: string; onOpen: OpenDialog }) {
  const health = useQuery(healthQuery(name));
  return (
    <Loaded query={health}>
      {(schedule) =>
        schedule ? (
          <Stack gap="xs" fz="sm" className="wrap">
            <Summary schedule={schedule} onOpen={onOpen} />
            <Title order={3} mt="sm">
              Next times
            </Title>
            {schedule.state === 'ALL_PAUSED' && <Text inherit>These apply once all firing is resumed.</Text>}
            {schedule.nextTimes.length ? (
              <NextTimes times={schedule.nextTimes} />
            ) : (
              <Text inherit c="dimmed">
                None: it {schedule.state === 'PAUSED' ? 'is paused' : 'has ended'}.
              </Text>
            )}
            <Title order={3} mt="sm">
              Latest firings
            </Title>
            <Firings name={name} />
            <Title order={3} mt="sm">
              Definition
            </Title>
            <Definition {...schedule} />
          </Stack>
        ) : (
          <Empty title="There is no such schedule" Icon={CalendarOff}>
            It may have been deleted. <TextLink to={runsOf(name)}>See the runs that it started</TextLink>
          </Empty>
        )
      }
    </Loaded>
  );
}
