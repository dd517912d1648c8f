import { Code, Group, Stack, Text } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { CircleX, TriangleAlert } from 'lucide-react';

import { api, ApiError, type Schemas } from '../../api';
import { ToneBadge } from '../../components';

async function readFindings(rawBody: string, signal: AbortSignal) {
  try {
    return (await api.post('/api/podium/handlers/validate', { rawBody, signal })).findings;
  } catch (error) {
    const findings = error instanceof ApiError && (error.body as Schemas['FailedValidation'] | undefined)?.findings;
    if (!findings) throw error;
    return findings;
  }
}

/** Lint's findings in a handler's JSON. The previous ones stay while the next load, so that the form does not jump. */
export function Findings({ text }: { text: string }) {
  const [debounced] = useDebouncedValue(text, 300);
  const { data: findings = [], error } = useQuery({
    queryKey: ['findings', 'handler', debounced],
    queryFn: ({ signal }) => readFindings(debounced, signal),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  if (!findings.length && !error) return null;
  return (
    <Stack component="section" aria-label="Problems" aria-live="polite" gap={6}>
      {error && `Not checked. ${error.message}`}
      {findings.map(({ severity, path, cause, fix }, index) => (
        <Group key={index} gap="xs" align="flex-start">
          {severity === 'error' ? (
            <ToneBadge tone="bad" Icon={CircleX}>
              Error
            </ToneBadge>
          ) : (
            <ToneBadge tone="warn" Icon={TriangleAlert}>
              Warning
            </ToneBadge>
          )}
          <Text inherit flex="1 1 240px">
            {path && <Code>{path}</Code>} {cause}{' '}
            <Text span inherit c="dimmed">
              {fix}
            </Text>
          </Text>
        </Group>
      ))}
    </Stack>
  );
}
