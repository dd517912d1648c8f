import { Anchor, List, Text } from '@mantine/core';
import { useState, type ReactNode } from 'react';

const SHOWN_AT_FIRST = 5;

/** The first few of a list, with a button for the rest. `total` also counts those that the server left out. */
export function ShortList({ items, total }: { items: ReactNode[]; total: number }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? items : items.slice(0, SHOWN_AT_FIRST);
  return (
    <div>
      <List size="sm" pl={18}>
        {shown.map((item, index) => (
          <List.Item key={index}>{item}</List.Item>
        ))}
      </List>
      {isWhole || items.length <= SHOWN_AT_FIRST
        ? total > items.length && (
            <Text inherit c="dimmed">
              {(total - items.length).toLocaleString('en')} more not listed.
            </Text>
          )
        : null}
      {items.length > SHOWN_AT_FIRST && (
        <Anchor component="button" type="button" fz="sm" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? 'Show fewer' : `Show ${items.length - SHOWN_AT_FIRST} more`}
        </Anchor>
      )}
    </div>
  );
}
