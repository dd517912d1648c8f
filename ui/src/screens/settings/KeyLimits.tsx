import { NumberInput, TagsInput, Text } from '@mantine/core';

import { serverNow, type Schemas } from '../../api';

const LISTS = { namespaces: 'Namespaces', workflows: 'Workflows', taskTypes: 'Task types' };
const LIST_NAMES = Object.keys(LISTS) as (keyof typeof LISTS)[];
const DAY_MS = 86_400_000;

export type Limits = Pick<Schemas['KeyView'], keyof typeof LISTS | 'expiresAt'>;

interface Props {
  value: Limits;
  onChange: (limits: Limits) => void;
  readOnly: boolean;
}

export function LimitsInput({ value, onChange, readOnly }: Props) {
  return (
    <details>
      <summary>Limits and expiry</summary>
      <Text size="xs" c="dimmed" mt={6}>
        Press Enter after each name. * matches any text, and an empty list is no limit.
      </Text>
      {LIST_NAMES.map((list) => (
        <TagsInput
          key={list}
          mt="xs"
          label={LISTS[list]}
          readOnly={readOnly}
          isDuplicate={(pattern, patterns) => patterns.includes(pattern)}
          value={value[list] ?? []}
          onChange={(patterns) => onChange({ ...value, [list]: patterns.length ? patterns : undefined })}
        />
      ))}
      <NumberInput
        mt="xs"
        label="Days until it expires"
        placeholder="Never"
        min={1}
        max={36_500}
        allowDecimal={false}
        hideControls
        readOnly={readOnly}
        onChange={(days) =>
          onChange({ ...value, expiresAt: days === '' ? undefined : Math.round(serverNow() + Number(days) * DAY_MS) })
        }
      />
    </details>
  );
}

export function LimitsSummary({ of }: { of: Limits }) {
  return LIST_NAMES.map(
    (list) =>
      of[list] && (
        <Text key={list} size="xs" c="dimmed">
          {LISTS[list]}: {of[list].join(', ') || 'none'}
        </Text>
      ),
  );
}
