import { Group, NativeSelect } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { MessagesSquare } from 'lucide-react';

import { api } from '../../api';
import { Aside, DataTable, Empty, FilterInput, Loaded, Pager, Panel, RunLink, Time } from '../../components';
import { useUrlState } from '../../useUrlState';
import { OutcomeBadge, OUTCOMES, type Outcome } from './Outcome';

export function History({ handlers }: { handlers: string[] }) {
  const url = useUrlState();
  const given = (name: string) => url.get(name) || undefined;
  const filters = {
    handler: given('handler'),
    messageId: given('message'),
    workflowId: given('run'),
    outcome: given('outcome') as Outcome | undefined,
  };
  const history = useQuery({
    queryKey: ['messages', filters, url.paging],
    queryFn: ({ signal }) => api.get('/api/podium/messages', { query: { ...filters, ...url.paging }, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: 10_000,
  });
  const bound = (name: string) => ({ value: url.get(name), onChange: (value: string) => url.set({ [name]: value }) });
  return (
    <Panel
      title="History"
      actions={
        <Group gap="xs" role="search">
          <FilterInput label="Handler" suggestions={handlers} {...bound('handler')} />
          <FilterInput label="Message id" {...bound('message')} />
          <FilterInput label="Run id" {...bound('run')} />
          <NativeSelect
            size="xs"
            aria-label="Outcome"
            value={url.get('outcome')}
            onChange={(event) => url.set({ outcome: event.currentTarget.value })}
            data={[
              { value: '', label: 'Any outcome' },
              ...Object.entries(OUTCOMES).map(([value, { children }]) => ({ value, label: children })),
            ]}
          />
        </Group>
      }
    >
      <Loaded query={history}>
        {({ totalHits, results }) => (
          <>
            {results.length ? (
              <DataTable
                label="History"
                rows={results}
                keyOf={(entry) => entry.id}
                columns={[
                  { name: 'Outcome', width: 130, cell: (entry) => <OutcomeBadge outcome={entry.outcome} /> },
                  { name: 'When', width: 200, cell: (entry) => <Time value={entry.createTime} absolute /> },
                  {
                    name: 'Source and message',
                    width: '20%',
                    cell: (entry) => (
                      <>
                        <span title={entry.source}>{entry.source}</span>
                        <Aside>{entry.messageId}</Aside>
                      </>
                    ),
                  },
                  {
                    name: 'Handler',
                    width: '16%',
                    cell: (entry) =>
                      entry.handler && (
                        <>
                          {entry.handler}
                          <Aside>{entry.action}</Aside>
                        </>
                      ),
                  },
                  { name: 'What it did', wraps: true, cell: (entry) => entry.detail },
                  { name: 'Run', width: 122, cell: (entry) => entry.workflowId && <RunLink id={entry.workflowId} /> },
                ]}
              />
            ) : (
              <Empty
                title={Object.values(filters).some(Boolean) ? 'No message matches' : 'No messages yet'}
                Icon={MessagesSquare}
              >
                Each incoming event and reply is listed here with what it did.
              </Empty>
            )}
            <Pager total={totalHits} isStale={history.isPlaceholderData} {...url.pager} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
