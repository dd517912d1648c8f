import { Anchor, Group, Pagination, Table, Text, TextInput } from '@mantine/core';
import { Search, SearchX } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';

import { Empty, Panel } from '../components';
import { counted } from './words';

const PAGE_SIZE = 25;

interface Props<T> {
  /** What one item is called. */
  noun: string;
  items: T[];
  headings: ReactNode;
  row: (item: T) => ReactNode;
}

/** A table of definitions whose filter and page are kept in the address. */
export function Listing<T extends { name?: string; description?: string | null; ownerEmail?: string | null }>(
  props: Props<T>,
) {
  const { noun, items, headings, row } = props;
  const [search, setSearch] = useSearchParams();
  // The address follows a moment later, which is too late for a field that is being typed in.
  const [typed, setTyped] = useState<string>();
  const filter = typed ?? search.get('filter') ?? '';
  const words = filter.toLowerCase().split(/\s+/);
  const found = items.filter((item) => {
    const text = [item.name, item.description, item.ownerEmail].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const pages = Math.ceil(found.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(pages, Math.trunc(Number(search.get('page'))) || 1));

  return (
    <Panel>
      <Group justify="space-between" p="xs" pr="sm" style={{ borderBottom: '1px solid var(--line)' }}>
        <TextInput
          type="search"
          aria-label="Filter"
          placeholder="Filter by name, description or owner"
          size="xs"
          w={320}
          leftSection={<Search size={14} aria-hidden />}
          value={filter}
          onChange={({ target: { value } }) => {
            setTyped(value);
            setSearch(value ? { filter: value } : {}, { replace: true });
          }}
          onBlur={() => setTyped(undefined)}
        />
        <Text size="sm" c="dimmed" role="status">
          {filter && `${found.length.toLocaleString('en')} of `}
          {counted(items.length, noun)}
        </Text>
      </Group>
      {found.length ? (
        <Table layout="fixed">
          <Table.Thead>
            <Table.Tr>{headings}</Table.Tr>
          </Table.Thead>
          <Table.Tbody>
            {found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((item) => (
              <Table.Tr key={item.name}>{row(item)}</Table.Tr>
            ))}
          </Table.Tbody>
        </Table>
      ) : (
        <Empty title={`No ${noun} matches`} Icon={SearchX} />
      )}
      {pages > 1 && (
        <Group justify="flex-end" p="xs" style={{ borderTop: '1px solid var(--line)' }}>
          <Pagination
            size="sm"
            total={pages}
            value={page}
            onChange={(to) => setSearch({ ...(filter && { filter }), page: String(to) })}
            getControlProps={(control) => ({ 'aria-label': `${control === 'next' ? 'Next' : 'Previous'} page` })}
          />
        </Group>
      )}
    </Panel>
  );
}

export function NameCell({ to, name, description }: { to: string; name?: string; description?: string | null }) {
  return (
    <Table.Td>
      <Anchor component={Link} to={to} fw={500} className="wrap">
        {name}
      </Anchor>
      {description && (
        <Text size="xs" c="dimmed" className="clip" title={description}>
          {description}
        </Text>
      )}
    </Table.Td>
  );
}
