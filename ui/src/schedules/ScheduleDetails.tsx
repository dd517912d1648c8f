import { Group, Stack, Table, Text, Title } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { CircleCheck, CircleX } from 'lucide-react';

import { api, type Schemas } from '../api';
import { JsonView, Loaded, RunLink, Time, ToneBadge } from '../components';
import { quoted } from '../words';

export type Schedule = Schemas['WorkflowSchedule'];

const TIMES_SHOWN = 5;
const SLOTS_SHOWN = 10;

export const cronsOf = (schedule: Schedule) =>
  (schedule.cronSchedules?.length ? schedule.cronSchedules : [schedule]).map(({ cronExpression, zoneId }) => ({
    cronExpression: cronExpression ?? '',
    zoneId: zoneId || 'UTC',
  }));

async function nextTimes(schedule: Schedule) {
  if (!schedule.nextRunTime) return [];
  const { scheduleStartTime, scheduleEndTime } = schedule;
  const lists = await Promise.all(
    cronsOf(schedule).map((cron) =>
      api.get('/api/scheduler/nextFewSchedules', { query: { ...cron, scheduleStartTime, scheduleEndTime } }),
    ),
  );
  return lists
    .flat()
    .sort((a, b) => a - b)
    .slice(0, TIMES_SHOWN);
}

export function ScheduleDetails({ schedule }: { schedule: Schedule }) {
  const times = useQuery({ queryKey: ['next-times', schedule], queryFn: () => nextTimes(schedule) });
  const slots = useQuery({
    queryKey: ['slots', schedule.name, schedule.nextRunTime],
    queryFn: () =>
      api.get('/api/scheduler/search/executions', {
        query: { query: `scheduleName=${quoted(schedule.name ?? '')}`, size: SLOTS_SHOWN },
      }),
  });
  return (
    <Stack gap="xs" fz="sm">
      <Title order={3}>Next times</Title>
      <Loaded query={times}>
        {(found) =>
          found.length ? (
            found.map((time, index) => (
              <Group key={index}>
                <Time value={time} absolute />
                <Text span inherit c="dimmed">
                  <Time value={time} />
                </Text>
              </Group>
            ))
          ) : (
            <Text inherit c="dimmed">
              None: it is {schedule.paused ? 'paused' : 'over'}.
            </Text>
          )
        }
      </Loaded>
      <Title order={3} mt="sm">
        Latest slots
      </Title>
      <Loaded query={slots}>
        {({ results }) =>
          results.length ? (
            <Table aria-label="Latest slots" horizontalSpacing={0}>
              <Table.Tbody>
                {results.map((slot) => (
                  <Table.Tr key={slot.executionId}>
                    <Table.Td w={156}>
                      <Time value={slot.scheduledTime} absolute />
                    </Table.Td>
                    <Table.Td w={116}>
                      {slot.workflowId ? (
                        <ToneBadge tone="good" Icon={CircleCheck}>
                          Started
                        </ToneBadge>
                      ) : (
                        <ToneBadge tone="bad" Icon={CircleX}>
                          Not started
                        </ToneBadge>
                      )}
                    </Table.Td>
                    <Table.Td className="wrap">
                      {slot.workflowId ? <RunLink id={slot.workflowId} /> : slot.reason}
                    </Table.Td>
                  </Table.Tr>
                ))}
              </Table.Tbody>
            </Table>
          ) : (
            <Text inherit c="dimmed">
              It has not fired yet.
            </Text>
          )
        }
      </Loaded>
      <Title order={3} mt="sm">
        Definition
      </Title>
      <JsonView label="Schedule" value={schedule} />
    </Stack>
  );
}
