import { Group, Paper, Stack, Text, Title } from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import type { ReactNode } from 'react';

import { currentNamespace, DEFAULT_NAMESPACE } from '../api';

interface Props {
  title: string;
  /** Shown after the title, on its line. */
  beside?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** A screen's layout, with its one h1. It also sets the browser tab's title. */
export function Page({ title, beside, description, actions, children }: Props) {
  const namespace = currentNamespace();
  useDocumentTitle(`${title} · ${namespace === DEFAULT_NAMESPACE ? '' : `${namespace} · `}Podium`);
  return (
    <Stack gap="md">
      <Group justify="space-between" align="flex-start" gap="sm">
        <Stack gap={2} miw={0}>
          <Group gap="sm" mih={30}>
            <Title order={1} className="wrap">
              {title}
            </Title>
            {beside}
          </Group>
          {description && (
            <Text component="div" size="sm" c="dimmed">
              {description}
            </Text>
          )}
        </Stack>
        {actions && <Group gap="xs">{actions}</Group>}
      </Group>
      {children}
    </Stack>
  );
}

/** A bordered part of a screen. Its content has no padding, so that a table reaches the edges. */
export function Panel({ title, actions, children }: { title?: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <Paper component="section" aria-label={title} withBorder miw={0} style={{ overflow: 'hidden' }}>
      {title && (
        <Group justify="space-between" px="sm" py={6} mih={42} style={{ borderBottom: '1px solid var(--line)' }}>
          <Title order={2}>{title}</Title>
          {actions}
        </Group>
      )}
      {children}
    </Paper>
  );
}
