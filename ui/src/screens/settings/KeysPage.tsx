import { Checkbox, Code, Group, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Ban, CircleCheck, KeyRound, Plus, Search } from 'lucide-react';
import { useContext, useState } from 'react';

import { api, useRefusal, type Schemas } from '../../api';
import { SignedInKey } from '../../api/roles';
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
  Time,
  ToneBadge,
  useNow,
} from '../../components';
import { useUrlState } from '../../useUrlState';
import { CreateKey, NewSecret } from './CreateKey';
import { EditGroups } from './EditGroups';
import { LimitsSummary } from './KeyLimits';
import { RevokeKey } from './RevokeKey';

type Key = Schemas['KeyView'];
type Opened = { dialog: 'groups' | 'revoke'; key: Key };

const AUTH_IS_OFF = 'Authentication is off';

export function KeysPage() {
  const own = useContext(SignedInKey);
  const refusal = useRefusal('admin');
  const url = useUrlState();
  const keys = useQuery({
    queryKey: ['keys'],
    queryFn: ({ signal }) => api.get('/api/podium/keys', { signal }),
    refetchInterval: 10_000,
    enabled: Boolean(own) && !refusal,
  });
  const [opened, open] = useState<Opened>();
  const [isCreating, setCreating] = useState(false);
  const [created, setCreated] = useState<Key>();
  const all = keys.data ?? [];
  const groups = [...new Set(all.flatMap((key) => key.groups ?? []))].sort();
  const close = () => open(undefined);

  return (
    <Page
      title="Keys"
      description="People and programs sign in with a key. Its role decides what they may do."
      actions={
        <>
          {keys.data && (
            <>
              <Checkbox
                size="xs"
                label="Hide revoked"
                checked={Boolean(url.get('live'))}
                onChange={(event) => url.set({ live: event.currentTarget.checked ? '1' : null })}
              />
              <FilterInput
                label="Filter keys"
                w={150}
                leftSection={<Search size={14} />}
                value={url.get('name')}
                onChange={(name) => url.set({ name })}
              />
            </>
          )}
          <ActionButton
            variant="filled"
            Icon={Plus}
            needs="admin"
            whyNot={!own && `${AUTH_IS_OFF}.`}
            onClick={() => setCreating(true)}
          >
            New key
          </ActionButton>
        </>
      }
    >
      {own && !refusal ? (
        <Loaded query={keys}>{(found) => <KeyTable keys={found} ownId={own.keyId} open={open} />}</Loaded>
      ) : (
        <Panel>
          <Empty title={own ? 'You cannot list keys' : AUTH_IS_OFF} Icon={KeyRound}>
            {refusal ?? (
              <>
                To turn it on, make a first key with <Code>podium keys create NAME --role admin</Code>, and start the
                server with <Code>PODIUM_AUTH_ENABLED=true</Code>.
              </>
            )}
          </Empty>
        </Panel>
      )}
      {isCreating && (
        <CreateKey keys={all} suggestions={groups} onCreated={setCreated} onClose={() => setCreating(false)} />
      )}
      {created && !isCreating && <NewSecret created={created} onClose={() => setCreated(undefined)} />}
      {opened?.dialog === 'groups' && <EditGroups of={opened.key} suggestions={groups} onClose={close} />}
      {opened?.dialog === 'revoke' && <RevokeKey keyId={opened.key.keyId} keys={all} onClose={close} />}
    </Page>
  );
}

function KeyTable({ keys, ownId, open }: { keys: Key[]; ownId?: string; open: (opened: Opened) => void }) {
  const url = useUrlState();
  const wanted = url.get('name').toLowerCase();
  const matching = keys.filter(({ name, keyId, role, groups = [] }) =>
    [name, keyId, role, ...groups].some((each) => each.toLowerCase().includes(wanted)),
  );
  const revoked = url.get('live') ? [] : matching.filter((key) => key.revokeTime);
  const rows = [...revoked, ...matching.filter((key) => !key.revokeTime)].reverse();
  const { start, size } = url.paging;
  return (
    <Panel>
      {rows.length ? (
        <DataTable
          label="Keys"
          rows={rows.slice(start, start + size)}
          keyOf={(key) => key.keyId}
          columns={[
            {
              name: 'Name',
              wraps: true,
              cell: ({ name, keyId }) => (
                <>
                  <Text inherit fw={500}>
                    {name}
                    {keyId === ownId && (
                      <Text span inherit c="dimmed" fw={400}>
                        {' '}
                        (your key)
                      </Text>
                    )}
                  </Text>
                  <Aside>{keyId}</Aside>
                </>
              ),
            },
            {
              name: 'Role',
              width: '18%',
              wraps: true,
              cell: (key) => (
                <>
                  {key.role}
                  <LimitsSummary of={key} />
                </>
              ),
            },
            { name: 'Groups', width: '18%', wraps: true, cell: (key) => key.groups?.join(', ') },
            { name: 'Created', width: 110, cell: (key) => <Time value={key.createTime} /> },
            { name: 'Status', width: 190, cell: (key) => <KeyStatus {...key} /> },
            {
              name: 'Actions',
              heading: null,
              width: 190,
              cell: (key) =>
                !key.revokeTime && (
                  <Group gap={6} justify="flex-end" wrap="nowrap">
                    <ActionButton onClick={() => open({ dialog: 'groups', key })}>Edit groups</ActionButton>
                    <ActionButton onClick={() => open({ dialog: 'revoke', key })}>Revoke</ActionButton>
                  </Group>
                ),
            },
          ]}
        />
      ) : (
        <Empty title="No key matches" Icon={KeyRound} />
      )}
      <Pager total={rows.length} {...url.pager} />
    </Panel>
  );
}

function KeyStatus({ revokeTime, expiresAt }: Key) {
  const now = useNow();
  const endTime = revokeTime ?? (expiresAt && expiresAt <= now ? expiresAt : undefined);
  return endTime ? (
    <>
      <ToneBadge tone="idle" Icon={Ban}>
        {revokeTime ? 'Revoked' : 'Expired'}
      </ToneBadge>{' '}
      <Time value={endTime} />
    </>
  ) : (
    <>
      <ToneBadge tone="good" Icon={CircleCheck}>
        Active
      </ToneBadge>
      {expiresAt && (
        <Text size="xs" c="dimmed">
          Expires <Time value={expiresAt} />
        </Text>
      )}
    </>
  );
}
