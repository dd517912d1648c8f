import { Drawer, Group } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Link2, Lock, Pencil, Plus, Trash2, Webhook as WebhookIcon } from 'lucide-react';
import { useState } from 'react';

import { api, useRefusal } from '../../api';
import { ActionButton, Aside, Copy, DataTable, Empty, Loaded, Page, Panel } from '../../components';
import { Usage } from '../../definitions/Usage';
import { EditWebhook } from './EditWebhook';
import { Messages, StateBadge } from './Health';
import { RemoveWebhook } from './RemoveWebhook';
import { SecretDialog, type Generated } from './SecretDialog';
import { addressOf, SCHEMES, type Webhook } from './webhooks';

interface Opened {
  job: 'usage' | 'edit' | 'remove';
  name?: string;
}

function Address({ webhook: { name, url, scheme } }: { webhook: Webhook }) {
  const address = url ?? addressOf(name);
  return (
    <>
      <Group gap={4} wrap="nowrap">
        <span className="clip" title={address}>
          {address}
        </span>
        <Copy text={address} what="the address" />
      </Group>
      <Aside>{`${url ? 'Outgoing' : 'Incoming'} · ${SCHEMES[scheme] ?? scheme}`}</Aside>
    </>
  );
}

function WebhookTable({ rows, onOpen }: { rows: Webhook[]; onOpen: (opened: Opened) => void }) {
  return (
    <DataTable
      label="Webhooks"
      rows={rows}
      keyOf={(webhook) => webhook.name}
      columns={[
        { name: 'State', width: 132, cell: (webhook) => <StateBadge webhook={webhook} /> },
        { name: 'Name', width: '15%', wraps: true, cell: ({ name }) => <b style={{ fontWeight: 500 }}>{name}</b> },
        { name: 'Address', cell: (webhook) => <Address webhook={webhook} /> },
        { name: 'Messages', wraps: true, cell: (webhook) => <Messages webhook={webhook} /> },
        {
          name: 'Actions',
          heading: null,
          width: 280,
          cell: ({ name }) => (
            <Group gap={6} justify="flex-end" wrap="nowrap">
              <ActionButton Icon={Link2} onClick={() => onOpen({ job: 'usage', name })}>
                Usage
              </ActionButton>
              <ActionButton Icon={Pencil} onClick={() => onOpen({ job: 'edit', name })}>
                Edit
              </ActionButton>
              <ActionButton Icon={Trash2} onClick={() => onOpen({ job: 'remove', name })}>
                Remove
              </ActionButton>
            </Group>
          ),
        },
      ]}
    />
  );
}

export function WebhooksPage() {
  const refusal = useRefusal('admin');
  const [opened, setOpened] = useState<Opened>();
  const [generated, setGenerated] = useState<Generated>();
  const webhooks = useQuery({
    queryKey: ['webhooks'],
    queryFn: ({ signal }) => api.get('/api/podium/webhooks', { query: { health: true }, signal }),
    enabled: !refusal,
    refetchInterval: 10_000,
  });
  const close = () => setOpened(undefined);
  const { job, name } = opened ?? {};
  return (
    <Page
      title="Webhooks"
      description="Signed calls to and from Podium. Definitions and handlers name one as webhook:name."
      actions={
        <ActionButton variant="filled" Icon={Plus} needs="admin" onClick={() => setOpened({ job: 'edit' })}>
          New webhook
        </ActionButton>
      }
    >
      <Panel>
        {refusal ? (
          <Empty title="Only admins can see webhooks" Icon={Lock}>
            {refusal}
          </Empty>
        ) : (
          <Loaded query={webhooks}>
            {(rows) =>
              rows.length ? (
                <WebhookTable rows={rows} onOpen={setOpened} />
              ) : (
                <Empty title="No webhooks" Icon={WebhookIcon}>
                  An incoming webhook passes calls to handlers. An outgoing one gets the messages of EVENT tasks and
                  status listeners.
                </Empty>
              )
            }
          </Loaded>
        )}
      </Panel>
      <Drawer opened={job === 'usage'} onClose={close} title={name && `Usage of ${name}`} position="right">
        {name && <Usage kind="webhook" name={name} />}
      </Drawer>
      {job === 'edit' && (
        <EditWebhook
          name={name}
          taken={webhooks.data?.map((webhook) => webhook.name) ?? []}
          onGenerated={setGenerated}
          onClose={close}
        />
      )}
      {job === 'remove' && name && <RemoveWebhook name={name} onClose={close} />}
      {generated && !opened && <SecretDialog generated={generated} onClose={() => setGenerated(undefined)} />}
    </Page>
  );
}
