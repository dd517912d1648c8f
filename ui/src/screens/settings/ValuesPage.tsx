import { Alert, Code, Drawer, Group, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Database, Plus, Search, Server, TriangleAlert } from 'lucide-react';
import { useState } from 'react';

import { api, useRefusal, type Schemas } from '../../api';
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
  ToneBadge,
  type Column,
} from '../../components';
import { Usage } from '../../definitions/Usage';
import { useUrlState } from '../../useUrlState';
import { DeleteValue } from './DeleteValue';
import { SaveValue } from './SaveValue';
import { expressionFor, KINDS, type Kind, type Value } from './values';

type Opened = { dialog: 'new' } | { dialog: 'edit' | 'delete' | 'usage'; value: Value };

const NO_KEY = 'The server has no key to encrypt secrets with.';

export const SecretsPage = () => <ValuesPage kind="secret" />;
export const EnvironmentPage = () => <ValuesPage kind="environment" />;

function ValuesPage({ kind }: { kind: Kind }) {
  const { title, noun, Icon, list } = KINDS[kind];
  const url = useUrlState();
  const refusal = useRefusal(kind === 'secret' ? 'operate' : undefined);
  const values = useQuery({
    queryKey: ['values', kind],
    queryFn: ({ signal }) => api.get(list, { signal }),
    refetchInterval: 10_000,
    enabled: !refusal,
  });
  const [opened, open] = useState<Opened>();
  const close = () => open(undefined);
  return (
    <Page
      title={title}
      description={
        <>
          Definitions read these as <Code>{expressionFor(kind, 'NAME')}</Code>.{' '}
          {kind === 'secret' ? 'Their values are never shown.' : 'Anyone who can read runs can see them.'}
        </>
      }
      actions={
        <>
          <FilterInput
            label="Filter by name"
            w={180}
            leftSection={<Search size={14} />}
            value={url.get('name')}
            onChange={(name) => url.set({ name })}
          />
          <ActionButton
            variant="filled"
            Icon={Plus}
            needs="admin"
            whyNot={values.data?.canStore === false && NO_KEY}
            onClick={() => open({ dialog: 'new' })}
          >
            New {noun}
          </ActionButton>
        </>
      }
    >
      {refusal ? (
        <Panel>
          <Empty title="You cannot list secrets" Icon={Icon}>
            {refusal}
          </Empty>
        </Panel>
      ) : (
        <Loaded query={values}>{(found) => <ValueTable kind={kind} list={found} open={open} />}</Loaded>
      )}
      {opened?.dialog === 'new' && <SaveValue kind={kind} onClose={close} />}
      {opened?.dialog === 'edit' && <SaveValue kind={kind} name={opened.value.name} onClose={close} />}
      {opened?.dialog === 'delete' && <DeleteValue kind={kind} value={opened.value} onClose={close} />}
      <Drawer
        opened={opened?.dialog === 'usage'}
        onClose={close}
        position="right"
        title={opened?.dialog === 'usage' ? `What uses ${opened.value.name}` : 'Usage'}
      >
        {opened?.dialog === 'usage' && <Usage kind={kind} name={opened.value.name} />}
      </Drawer>
    </Page>
  );
}

function Source({ stored, variable, unreadable }: Value) {
  if (unreadable) {
    return (
      <>
        <ToneBadge tone="bad" Icon={TriangleAlert}>
          Cannot be decrypted
        </ToneBadge>
        <Aside>Its key is not in PODIUM_SECRET_KEYS</Aside>
      </>
    );
  }
  return (
    <>
      <ToneBadge tone={stored ? 'idle' : 'wait'} Icon={stored ? Database : Server}>
        {stored ? 'Stored' : 'Server’s environment'}
      </ToneBadge>
      <Aside>{variable && (stored ? `Overrides ${variable}` : variable)}</Aside>
    </>
  );
}

const VALUE_COLUMN: Column<Value> = {
  name: 'Value',
  wraps: true,
  cell: ({ value, truncated }) => (
    <Text className="mono" fz="xs" lineClamp={3} c={value ? undefined : 'dimmed'}>
      {value || '(empty)'}
      {truncated && '…'}
    </Text>
  ),
};

function ValueTable({ kind, list, open }: { kind: Kind; list: Schemas['ValueList']; open: (opened: Opened) => void }) {
  const { title, noun, Icon } = KINDS[kind];
  const url = useUrlState();
  const rows = list.results.filter(({ name }) => name.toLowerCase().includes(url.get('name').toLowerCase()));
  const { start, size } = url.paging;

  function actions(value: Value) {
    const { stored, variable } = value;
    const readOnly = !stored && `This comes from the server’s variable ${variable}. Change it there, and restart.`;
    return (
      <Group gap={6} justify="flex-end" wrap="nowrap">
        <ActionButton onClick={() => open({ dialog: 'usage', value })}>Usage</ActionButton>
        <ActionButton
          needs="admin"
          whyNot={readOnly || (!list.canStore && NO_KEY)}
          onClick={() => open({ dialog: 'edit', value })}
        >
          Edit
        </ActionButton>
        <ActionButton needs="admin" whyNot={readOnly} onClick={() => open({ dialog: 'delete', value })}>
          Delete
        </ActionButton>
      </Group>
    );
  }

  return (
    <>
      {!list.canStore && (
        <Alert color="yellow" icon={<TriangleAlert size={18} />} title="Secrets cannot be stored yet">
          {NO_KEY} Make one with <Code>openssl rand -base64 32</Code>, set <Code>PODIUM_SECRET_KEYS</Code> to it on
          every server, and restart them.
        </Alert>
      )}
      <Panel>
        {rows.length ? (
          <DataTable
            label={title}
            rows={rows.slice(start, start + size)}
            keyOf={({ name }) => name}
            columns={[
              { name: 'Name', wraps: true, cell: ({ name }) => <b style={{ fontWeight: 500 }}>{name}</b> },
              ...(kind === 'environment' ? [VALUE_COLUMN] : []),
              { name: 'Source', width: '27%', wraps: true, cell: (value) => <Source {...value} /> },
              { name: 'Actions', heading: null, width: 210, cell: actions },
            ]}
          />
        ) : (
          <Empty title={list.results.length ? `No ${noun} matches` : `No ${noun}s yet`} Icon={Icon}>
            {kind === 'secret'
              ? 'A secret holds a password or a token, and is stored encrypted.'
              : 'An environment value holds a setting, such as a region or a service’s address.'}
          </Empty>
        )}
        <Pager total={rows.length} {...url.pager} />
      </Panel>
    </>
  );
}
