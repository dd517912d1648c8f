import { Button, Group, Text } from '@mantine/core';
import { useState } from 'react';

/** The position in a list whose pages each name the start of the next. */
export function usePages<Start>(first: Start) {
  const [starts, setStarts] = useState<Start[]>([]);
  return {
    start: starts.at(-1) ?? first,
    number: starts.length + 1,
    back: () => setStarts(starts.slice(0, -1)),
    forward: (next: Start) => setStarts([...starts, next]),
  };
}

interface Props<Start> {
  pages: ReturnType<typeof usePages<Start>>;
  next: Start | null;
  /** `next` belongs to another page, while this one is loading. */
  isStale: boolean;
}

export function PageButtons<Start>({ pages, next, isStale }: Props<Start>) {
  if (pages.number === 1 && next === null) return null;
  // A button that is really disabled would drop the keyboard's focus.
  const button = (label: string, onClick: (() => void) | false) => (
    <Button
      size="xs"
      variant="default"
      aria-disabled={!onClick}
      data-disabled={!onClick || undefined}
      onClick={onClick || undefined}
    >
      {label}
    </Button>
  );
  return (
    <Group gap="xs" p="xs" style={{ borderTop: '1px solid var(--line)' }}>
      <Text size="sm" c="dimmed" mr="auto">
        Page {pages.number.toLocaleString()}
      </Text>
      {button('Previous page', pages.number > 1 && pages.back)}
      {button('Next page', next !== null && !isStale && (() => pages.forward(next)))}
    </Group>
  );
}
