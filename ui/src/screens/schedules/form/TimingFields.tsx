import { Autocomplete, Button, Group, Paper, SimpleGrid, Stack, Text, TextInput } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';

import { api, ApiError } from '../../../api';
import { Loaded } from '../../../components';
import { NextTimes } from '../ZonedTime';
import { ZONE_NAMES } from '../zones';
import type { Timing } from './fields';

interface Window {
  scheduleStartTime?: number | null;
  scheduleEndTime?: number | null;
}

interface Props {
  timing: Timing;
  window: Window;
  /** Its place among several, from 1. */
  number?: number;
  onChange: (timing: Timing) => void;
  onRemove: () => void;
}

/** One cron expression and its zone, with the next times that the server finds for them. */
export function TimingFields({ timing, window, number, onChange, onRemove }: Props) {
  const [cronExpression] = useDebouncedValue(timing.cronExpression.trim(), 300);
  const [zoneId] = useDebouncedValue(timing.zoneId.trim() || 'UTC', 300);
  const query = { cronExpression, zoneId, ...window };
  const times = useQuery({
    queryKey: ['schedules', 'next-times', query],
    queryFn: ({ signal }) => api.get('/api/scheduler/nextFewSchedules', { query, signal }),
    enabled: Boolean(cronExpression),
  });
  const refusals = (times.error instanceof ApiError && times.error.body?.validationErrors) || [];
  const errorAt = (path: string) => refusals.find((each) => each.path === path)?.message;
  const suffix = number ? ` ${number}` : '';
  const waiting = cronExpression ? errorAt('cronExpression') || errorAt('zoneId') : true;
  return (
    <Paper withBorder p="sm">
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="md" verticalSpacing="xs">
        <Stack gap="xs">
          <TextInput
            label={`Cron expression${suffix}`}
            description="Second, minute, hour, day, month, weekday"
            placeholder="0 30 9 * * MON-FRI"
            required
            withAsterisk={false}
            spellCheck={false}
            autoCapitalize="none"
            classNames={{ input: 'mono' }}
            value={timing.cronExpression}
            error={errorAt('cronExpression')}
            onChange={(event) => onChange({ ...timing, cronExpression: event.currentTarget.value })}
          />
          <Autocomplete
            label={`Time zone${suffix}`}
            placeholder="UTC"
            data={ZONE_NAMES}
            limit={20}
            openOnFocus={false}
            spellCheck={false}
            value={timing.zoneId}
            error={errorAt('zoneId')}
            onChange={(zoneId) => onChange({ ...timing, zoneId })}
          />
        </Stack>
        <Stack gap={4} mih={{ xs: 130 }}>
          <Group justify="space-between">
            <Text inherit fw={500}>
              Next times
            </Text>
            {number && (
              <Button size="compact-xs" variant="default" aria-label={`Remove expression ${number}`} onClick={onRemove}>
                Remove
              </Button>
            )}
          </Group>
          {waiting ? (
            <Text inherit c="dimmed">
              They appear once the expression and the zone are valid.
            </Text>
          ) : (
            <Loaded query={times}>
              {(found) =>
                found.length ? (
                  <NextTimes times={found.map((time) => ({ time, zoneId }))} />
                ) : (
                  <Text inherit c="var(--tone-warn)">
                    None: no future time matches
                    {(window.scheduleStartTime ?? window.scheduleEndTime) != null && ' between the start and the end'}.
                  </Text>
                )
              }
            </Loaded>
          )}
        </Stack>
      </SimpleGrid>
    </Paper>
  );
}
