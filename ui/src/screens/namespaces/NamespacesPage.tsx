import { Anchor, Group, Progress, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Boxes, Plus, Search } from 'lucide-react';
import { useState } from 'react';

import { api, consoleUrl, DEFAULT_NAMESPACE } from '../../api';
import { isAdminOfServer, useNamespaces } from '../../api/names';
import {
  ActionButton,
  Aside,
  DataTable,
  Empty,
  FilterInput,
  Loaded,
  Page,
  Pager,
  Panel,
  type Column,
} from '../../components';
import { useUrlState } from '../../useUrlState';
import { CreateNamespace, EditNamespace, RemoveNamespace } from './dialogs';
import { MIB, type Namespace } from './settings';

type Opened = { dialog: 'create' } | { dialog: 'edit' | 'remove'; name: string };

// Each row's usage takes a request, and a measurement on the server.
const PAGE_SIZE = 20;
const STATES = {
  creating: 'Being created',
  copying: 'Being copied in',
  closing: 'Being removed',
  removing: 'Being removed',
  ready: undefined,
};

export function NamespacesPage() {
  const url = useUrlState();
  const namespaces = useNamespaces();
  const [opened, open] = useState<Opened>();
  const close = () => open(undefined);
  const refusal = !isAdminOfServer(namespaces.data) && 'This needs an admin with no limits.';

  return (
    <Page
      title="Namespaces"
      description="Each has its own definitions, runs, queues and secrets."
      actions={
        <>
          <FilterInput
            label="Filter namespaces"
            w={170}
            leftSection={<Search size={14} />}
            value={url.get('name')}
            onChange={(name) => url.set({ name })}
          />
          <ActionButton variant="filled" Icon={Plus} whyNot={refusal} onClick={() => open({ dialog: 'create' })}>
            New namespace
          </ActionButton>
        </>
      }
    >
      <Loaded query={namespaces}>{(all) => <NamespaceTable all={all} refusal={refusal} open={open} />}</Loaded>
      {opened?.dialog === 'create' && <CreateNamespace onClose={close} />}
      {opened?.dialog === 'edit' && <EditNamespace name={opened.name} onClose={close} />}
      {opened?.dialog === 'remove' && <RemoveNamespace name={opened.name} onClose={close} />}
    </Page>
  );
}

interface TableProps {
  all: Namespace[];
  refusal: string | false;
  open: (opened: Opened) => void;
}

function NamespaceTable({ all, refusal, open }: TableProps) {
  const url = useUrlState();
  const wanted = url.get('name').toLowerCase();
  const rows = all.filter(({ name, description, node }) =>
    [name, description, node].some((each) => each?.toLowerCase().includes(wanted)),
  );
  const start = (url.pager.page - 1) * PAGE_SIZE;
  const onCitus: Column<Namespace>[] = [{ name: 'Node', width: 150, cell: ({ node }) => node }];
  return (
    <Panel>
      {rows.length ? (
        <DataTable
          label="Namespaces"
          rows={rows.slice(start, start + PAGE_SIZE)}
          keyOf={({ name }) => name}
          columns={[
            {
              name: 'Name',
              wraps: true,
              cell: ({ name, description, state, problem }) => (
                <>
                  <Anchor inherit fw={500} href={consoleUrl(name)}>
                    {name}
                  </Anchor>
                  <Aside>{STATES[state] ?? description}</Aside>
                  {problem && (
                    <Text size="xs" c="var(--tone-bad)">
                      It cannot be opened: {problem}
                    </Text>
                  )}
                </>
              ),
            },
            { name: 'Open runs', width: 150, cell: (row) => <Usage of={row} field="openRuns" /> },
            { name: 'Storage', width: 180, cell: (row) => <Usage of={row} field="storedBytes" /> },
            {
              name: 'Starts a second',
              width: 130,
              cell: ({ quotas }) =>
                quotas?.startsPerSecond == null ? 'No limit' : `At most ${Number(quotas.startsPerSecond)}`,
            },
            ...(all.some(({ node }) => node) ? onCitus : []),
            {
              name: 'Actions',
              heading: null,
              width: 150,
              cell: ({ name }) => (
                <Group gap={6} justify="flex-end" wrap="nowrap">
                  <ActionButton whyNot={refusal} onClick={() => open({ dialog: 'edit', name })}>
                    Edit
                  </ActionButton>
                  <ActionButton
                    whyNot={refusal || (name === DEFAULT_NAMESPACE && 'The default namespace cannot be removed.')}
                    onClick={() => open({ dialog: 'remove', name })}
                  >
                    Remove
                  </ActionButton>
                </Group>
              ),
            },
          ]}
        />
      ) : (
        <Empty title="No namespace matches" Icon={Boxes} />
      )}
      <Pager total={rows.length} {...url.pager} size={PAGE_SIZE} />
    </Panel>
  );
}

function Usage({ of: { name, state, quotas }, field }: { of: Namespace; field: 'openRuns' | 'storedBytes' }) {
  const read = useQuery({
    queryKey: ['namespace', name],
    queryFn: ({ signal }) => api.get('/api/podium/namespaces/{name}', { path: { name }, signal }),
    staleTime: 30_000,
    enabled: state === 'ready',
  });
  const used = read.data?.usage?.[field];
  const quota = quotas?.[field];
  const [unit, suffix] = field === 'storedBytes' ? [MIB, ' MiB'] : [1, ''];
  const figure = (value: number) => (value / unit).toLocaleString(undefined, { maximumFractionDigits: 1 });
  const shown = used === undefined ? (read.isLoading ? '…' : '?') : figure(used);
  return (
    <>
      <span className="figure">
        {shown}
        {quota != null && ` of ${figure(quota)}`}
        {suffix}
      </span>
      {used !== undefined && quota != null && (
        <Progress
          aria-label="Share of the quota"
          size="xs"
          mt={3}
          value={used >= quota ? 100 : (100 * used) / quota}
          color={used >= quota ? 'var(--tone-bad)' : undefined}
        />
      )}
    </>
  );
}
