import { Button, Group, TextInput } from '@mantine/core';
import { useState } from 'react';

import { FilterInput, formatTime } from '../../components';
import type { useUrlState } from '../../useUrlState';

export const FILTERS = ['actor', 'action', 'target', 'since', 'until'] as const;

const ACTIONS = ['retry', 'restart', 'rerun', 'terminate', 'pause', 'resume', 'answer', 'bulk', 'DELETE', 'metadata'];
const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
const FIELD = { size: 'xs', flex: '1 1 170px' };

/** Returns the epoch milliseconds in the URL, or undefined if the text is none. */
export const timeIn = (text: string) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined);

function TimeFilter({ label, value, onChange }: { label: string; value: string; onChange: (ms: string) => void }) {
  const ms = timeIn(value);
  // While the field has the focus, it may hold a time that the URL cannot, such as a year of which one digit is typed.
  const [typed, setTyped] = useState<string>();
  return (
    <TextInput
      {...FIELD}
      type="datetime-local"
      label={`${label} (${ZONE})`}
      max="9999-12-31T23:59"
      value={typed ?? (ms === undefined ? '' : formatTime(ms).slice(0, 16).replace(' ', 'T'))}
      onBlur={() => setTyped(undefined)}
      onChange={({ currentTarget: { value: text } }) => {
        const time = new Date(text).getTime();
        setTyped(text);
        if (time >= 0 || !text) onChange(text && String(time));
      }}
    />
  );
}

export function AuditFilters({ url }: { url: ReturnType<typeof useUrlState> }) {
  const field = (name: (typeof FILTERS)[number]) => ({
    value: url.get(name),
    onChange: (value: string) => url.set({ [name]: value }),
  });
  return (
    <Group gap="xs" align="flex-end">
      <FilterInput {...FIELD} {...field('actor')} label="Who" placeholder="Who: a key's name" />
      <FilterInput {...FIELD} {...field('action')} label="Action" placeholder="Action contains" suggestions={ACTIONS} />
      <FilterInput {...FIELD} {...field('target')} label="Target" placeholder="Target: an id or a name" />
      <Group gap="xs" flex="2 1 350px">
        <TimeFilter {...field('since')} label="From" />
        <TimeFilter {...field('until')} label="Before" />
      </Group>
      {FILTERS.some(url.get) && (
        <Button
          size="xs"
          variant="subtle"
          onClick={() => url.set(Object.fromEntries(FILTERS.map((name) => [name, null])))}
        >
          Clear filters
        </Button>
      )}
    </Group>
  );
}
