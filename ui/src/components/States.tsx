import { Alert, Button, Center, Loader, Stack, Text } from '@mantine/core';
import type { UseQueryResult } from '@tanstack/react-query';
import { Inbox, TriangleAlert, type LucideIcon } from 'lucide-react';
import type { ReactNode } from 'react';

import { ApiError } from '../api';

export function Loading() {
  return (
    <Center p="xl" role="status" aria-label="Loading">
      <Loader size="sm" />
    </Center>
  );
}

export function Empty({ title, Icon = Inbox, children }: { title: string; Icon?: LucideIcon; children?: ReactNode }) {
  return (
    <Stack align="center" gap={6} py={40} px="md" ta="center">
      <Icon size={28} strokeWidth={1.5} color="var(--mantine-color-dimmed)" aria-hidden />
      <Text fw={600}>{title}</Text>
      <Text component="div" size="sm" c="dimmed" maw={520} style={{ textWrap: 'balance' }}>
        {children}
      </Text>
    </Stack>
  );
}

const TITLES = new Map([
  [0, 'The server cannot be reached'],
  [400, 'The server refused this'],
  [401, 'You were signed out'],
  [403, 'Not allowed'],
  [404, 'Not found'],
  [409, 'The server refused this'],
  [412, 'It was changed meanwhile'],
]);

export function ErrorState({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  const title = (error instanceof ApiError && TITLES.get(error.status)) || 'Something went wrong';
  return (
    <Alert color="red" title={title} icon={<TriangleAlert size={18} />}>
      <Stack align="flex-start" gap="xs">
        <span className="wrap">{error.message}</span>
        {onRetry && (
          <Button size="xs" variant="default" onClick={onRetry}>
            Try again
          </Button>
        )}
      </Stack>
    </Alert>
  );
}

/** Renders a query's loading and error states. If a refetch fails, the earlier data stays, under a warning. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data === undefined) {
    return query.error ? <ErrorState error={query.error} onRetry={() => void query.refetch()} /> : <Loading />;
  }
  return (
    <>
      {query.error && (
        <Alert color="yellow" py="xs" icon={<TriangleAlert size={18} />}>
          This may be out of date. {query.error.message}
        </Alert>
      )}
      {children(query.data)}
    </>
  );
}
