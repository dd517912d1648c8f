import { Button, Group, Text } from '@mantine/core';
import { keepPreviousData, useQuery, useQueryClient } from '@tanstack/react-query';
import { ListTree, RefreshCw, SearchX } from 'lucide-react';
import { useState } from 'react';

import { api, isUnanswered } from '../../api';
import { ActionButton, Empty, Loaded, Page, Pager, Panel, TextLink } from '../../components';
import { useUrlState } from '../../useUrlState';
import { counted } from '../../format';
import { BulkActions } from './BulkActions';
import { BulkDialog, type Asked } from './BulkDialog';
import { IndexingProgress, useIndexedFields } from './FieldFilter';
import { FilterBar } from './FilterBar';
import { FILTERS, searchFor, type Filters } from './filters';
import { RunsTable } from './RunsTable';
import { selectedCount, useSelection } from './selection';
import { StatusCounts } from './StatusCounts';

const REFRESH_MS = 5000;

export function RunsPage() {
  const url = useUrlState();
  const queries = useQueryClient();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, url.get(name)])) as Filters;
  const sort = url.get('sort') || 'startTime:DESC';
  const selection = useSelection(filters);
  const [asked, setAsked] = useState<Asked>();
  // Do not refresh while selecting, since rows would move under the pointer, nor for a text or query filter, which may
  // scan every run.
  const refetchInterval = selection.isActive || filters.text || filters.query ? false : REFRESH_MS;
  const found = useQuery({
    queryKey: ['runs', filters, sort, url.paging],
    queryFn: async ({ signal }) => {
      const search = searchFor(filters);
      const query = { ...search, sort: [sort], ...url.paging };
      return { search, ...(await api.get('/api/workflow/search', { query, signal })) };
    },
    placeholderData: keepPreviousData,
    // A search by a field that is still being indexed gets a 503 until that is done.
    refetchInterval: ({ state }) => (isUnanswered(state.error) ? REFRESH_MS : refetchInterval),
    refetchOnWindowFocus: Boolean(refetchInterval),
  });
  const isStale = found.isPlaceholderData;
  const unfinished = useIndexedFields(filters).filter((each) => each.indexing);
  const awaitsIndex =
    filters.value && (isStale || !found.data) && unfinished.some(({ field }) => field === filters.field);

  function list({ search, totalHits, results }: NonNullable<typeof found.data>) {
    const count = selectedCount(selection, totalHits);
    return (
      <div aria-busy={isStale} style={{ opacity: isStale ? 0.6 : 1 }}>
        <Panel>
          {results.length ? (
            <>
              <Group justify="space-between" gap={6} px="sm" py={6} style={{ borderBottom: '1px solid var(--line)' }}>
                <Group gap="xs">
                  <Text size="sm" fw={600} role="status">
                    {selection.isActive && `${count.toLocaleString()} selected of `}
                    {counted(totalHits, 'run')}
                  </Text>
                  {/* One button for both, so that it keeps the focus. */}
                  <Button
                    size="compact-xs"
                    variant="subtle"
                    disabled={isStale}
                    onClick={selection.isAll ? selection.clear : selection.selectAll}
                  >
                    {selection.isAll ? 'Select none' : `Select all ${totalHits.toLocaleString()}`}
                  </Button>
                  {selection.isActive && !selection.isAll && (
                    <Button size="compact-xs" variant="subtle" onClick={selection.clear}>
                      Select none
                    </Button>
                  )}
                </Group>
                <BulkActions
                  selection={selection}
                  count={count}
                  onChoose={(action) => setAsked({ action, search, selection })}
                />
              </Group>
              <RunsTable
                runs={results}
                isStale={isStale}
                isSelected={selection.has}
                onSelect={selection.select}
                sort={sort}
                onSort={(to) => url.set({ sort: to })}
              />
            </>
          ) : Object.values({ ...filters, field: '' }).some(Boolean) ? (
            <Empty title="No run matches" Icon={SearchX}>
              A workflow or a correlation id must match exactly. In either, * stands for any text.
              {filters.value && ' An indexed field’s value must match exactly too, and takes no *.'}
            </Empty>
          ) : (
            <Empty title="No runs yet" Icon={ListTree}>
              <TextLink to="/">See how to start one</TextLink>
            </Empty>
          )}
          <Pager total={totalHits} isStale={isStale} {...url.pager} />
        </Panel>
      </div>
    );
  }

  return (
    <Page
      title="Runs"
      actions={
        <>
          <Text size="xs" c="dimmed">
            {refetchInterval ? 'Refreshes every 5 s' : 'Not refreshing'}
          </Text>
          <ActionButton Icon={RefreshCw} onClick={() => void queries.invalidateQueries()}>
            Refresh
          </ActionButton>
        </>
      }
    >
      <StatusCounts filters={filters} refetchInterval={refetchInterval} onChange={(status) => url.set({ status })} />
      <FilterBar filters={filters} onChange={url.set} />
      <IndexingProgress unfinished={unfinished} />
      {!awaitsIndex && <Loaded query={found}>{list}</Loaded>}
      {asked && <BulkDialog {...asked} onClose={() => setAsked(undefined)} />}
    </Page>
  );
}
