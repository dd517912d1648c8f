import { Alert } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Ban, CircleCheck, CircleHelp, CircleX, Info, Lock, RefreshCw, ScrollText } from 'lucide-react';
import { useContext } from 'react';

import { api, useRefusal, type Schemas } from '../../api';
import { SignedInKey } from '../../api/roles';
import {
  ActionButton,
  Aside,
  DataTable,
  Empty,
  Loaded,
  Page,
  Pager,
  Panel,
  TextLink,
  Time,
  ToneBadge,
  type Column,
} from '../../components';
import { useUrlState } from '../../useUrlState';
import { AuditFilters, FILTERS, timeIn } from './AuditFilters';
import { linkToTarget } from './targets';

type Entry = Schemas['AuditEntryView'];

function resultOf({ status }: Entry) {
  if (!status) return { tone: 'warn', Icon: CircleHelp, children: 'Not known' } as const;
  // A 2xx for a request about many runs does not say that each of them changed.
  if (status < 400) return { tone: 'good', Icon: CircleCheck, children: `Accepted ${status}` } as const;
  if (status < 500) return { tone: 'warn', Icon: Ban, children: `Refused ${status}` } as const;
  return { tone: 'bad', Icon: CircleX, children: `Failed ${status}` } as const;
}

const COLUMNS: Column<Entry>[] = [
  { name: 'When', width: 210, cell: ({ createTime }) => <Time value={createTime} absolute /> },
  {
    name: 'Who',
    width: 170,
    cell: ({ actor, role, address }) => (
      <>
        <span title={actor}>{actor}</span>
        <Aside>{[role, address].filter(Boolean).join(', ')}</Aside>
      </>
    ),
  },
  {
    name: 'Action',
    wraps: true,
    cell: ({ action, path }) => (
      <>
        <span className="mono">{action}</span>
        {path && !action.endsWith(` ${path}`) && <Aside>{path}</Aside>}
      </>
    ),
  },
  {
    name: 'Target',
    wraps: true,
    cell: (entry) => {
      const link = linkToTarget(entry);
      return link ? <TextLink to={link}>{entry.target}</TextLink> : entry.target;
    },
  },
  { name: 'Result', width: 140, cell: (entry) => <ToneBadge {...resultOf(entry)} /> },
];

export function AuditPage() {
  const url = useUrlState();
  const refusal = useRefusal('admin');
  const isAnonymous = useContext(SignedInKey) === null;
  const query = {
    actor: url.get('actor') || undefined,
    actionContains: url.get('action') || undefined,
    target: url.get('target') || undefined,
    since: timeIn(url.get('since')),
    until: timeIn(url.get('until')),
    ...url.paging,
  };
  const entries = useQuery({
    queryKey: ['audit', query],
    queryFn: ({ signal }) => api.get('/api/podium/audit', { query, signal }),
    placeholderData: keepPreviousData,
    enabled: !refusal,
  });
  if (refusal) {
    return (
      <Page title="Audit log">
        <Panel>
          <Empty title="You may not read the audit log" Icon={Lock}>
            {refusal} A run's history still says who acted on it.
          </Empty>
        </Panel>
      </Page>
    );
  }
  return (
    <Page
      title="Audit log"
      description="Who changed a definition or a setting, or acted on a run. The newest comes first."
      actions={
        <ActionButton Icon={RefreshCw} onClick={() => void entries.refetch()}>
          Refresh
        </ActionButton>
      }
    >
      {isAnonymous && (
        <Alert color="yellow" icon={<Info size={18} />} title="Authentication is off">
          Actions are recorded, but not who took them: each caller is “anonymous”. Start the server with
          PODIUM_AUTH_ENABLED=true to record the name of each caller's key.
        </Alert>
      )}
      <AuditFilters url={url} />
      <Loaded query={entries}>
        {({ totalHits, results }) => (
          <Panel>
            {results.length ? (
              <DataTable label="Audit log" columns={COLUMNS} rows={results} keyOf={({ id }) => id} />
            ) : FILTERS.some(url.get) ? (
              <Empty title="No entry matches" Icon={ScrollText}>
                A caller's name and a target must match in full.
              </Empty>
            ) : (
              <Empty title="No entries" Icon={ScrollText}>
                Workers' polls and results, and the effects of messages and schedules, are not recorded here.
              </Empty>
            )}
            <Pager total={totalHits} isStale={entries.isPlaceholderData} {...url.pager} />
          </Panel>
        )}
      </Loaded>
    </Page>
  );
}
