/** Activating, pausing, resuming and removing a handler. */

import { Text, TextInput } from '@mantine/core';
import { useState } from 'react';

import { api, parseJson, stringifyJson } from '../../api';
import { Confirm, Loaded, type Attempt, type Notice } from '../../components';
import { useDelete, useItemToDelete } from '../../definitions/useDelete';
import { counted } from '../../format';
import { describeActions, isStoredEvent, readHandler, useHealth, type Handler } from './handlers';
import { Backlog, PauseFacts, WithHealth } from './Health';

export interface DialogProps {
  name: string;
  onClose: () => void;
}

const afterwards = (event: string) =>
  `Unless another handler of the event is active, new messages wait ${
    isStoredEvent(event) ? 'in Podium, for as long as history is retained' : 'in the queue'
  }.`;

function Switch({ name, onClose, active }: DialogProps & { active: boolean }) {
  const query = useHealth(name);
  const verb = active ? 'Activate' : 'Deactivate';

  /** Saving replaces the whole handler, so it is read first. */
  async function save({ isRepeat }: Attempt): Promise<Notice> {
    const { text, etag } = await readHandler(name);
    const handler = parseJson(text) as Handler;
    if (Boolean(handler.active) !== active)
      await api.put('/api/event', { body: { ...handler, active }, expects: etag });
    else if (!isRepeat) return { message: `Someone else had already ${verb.toLowerCase()}d ${name}.`, tone: 'idle' };
    return `${verb}d ${name}.`;
  }

  return (
    <Confirm
      title={`${verb} ${name}?`}
      verb={verb}
      danger={!active}
      disabled={!query.data}
      onClose={onClose}
      onConfirm={save}
      done={(notice) => notice}
    >
      <WithHealth query={query}>
        {(health) =>
          active ? (
            <>
              <Text inherit>It will take the messages of {health.event}.</Text>
              <Backlog health={health} blocker={health.paused && 'It applies nothing until it is also resumed.'} />
            </>
          ) : (
            <>
              <Text inherit>
                It will no longer get messages from {health.event}. {afterwards(health.event)}
              </Text>
              <Text inherit>It misses those that another handler takes. To keep every message for it, pause it.</Text>
            </>
          )
        }
      </WithHealth>
    </Confirm>
  );
}

export const Activate = (props: DialogProps) => <Switch {...props} active />;
export const Deactivate = (props: DialogProps) => <Switch {...props} active={false} />;

export function Pause({ name, onClose }: DialogProps) {
  const query = useHealth(name);
  const [reason, setReason] = useState('');

  async function pause({ isRepeat }: Attempt): Promise<Notice> {
    const path = { name };
    const before = await api.get('/api/podium/handlers/{name}', { path });
    const body = { reason: reason.trim() || undefined };
    const after = await api.put('/api/podium/handlers/{name}/pause', { path, rawBody: stringifyJson(body) });
    if (!before.paused || (isRepeat && (after.reason ?? undefined) === body.reason)) return `Paused ${name}.`;
    const by = after.pausedBy ? ` by ${after.pausedBy}` : '';
    const message = `${name} was already paused${by}, and that pause stands${after.reason ? `: ${after.reason}` : '.'}`;
    return { message, tone: 'warn' };
  }

  return (
    <Confirm title={`Pause ${name}?`} verb="Pause" onClose={onClose} onConfirm={pause} done={(notice) => notice}>
      <Text inherit>
        It holds its messages until it is resumed, and then applies them in order. The timeouts of tasks that wait for
        those messages keep running.
      </Text>
      <TextInput
        label="Reason"
        description="Optional. Everyone who sees the handler sees it."
        value={reason}
        onChange={(event) => setReason(event.currentTarget.value)}
        data-autofocus
      />
      <WithHealth query={query}>
        {(health) =>
          health.paused && (
            <Text inherit fw={600}>
              <PauseFacts health={health} />
            </Text>
          )
        }
      </WithHealth>
    </Confirm>
  );
}

export function Resume({ name, onClose }: DialogProps) {
  const query = useHealth(name);
  return (
    <Confirm
      title={`Resume ${name}?`}
      verb="Resume"
      disabled={!query.data}
      onClose={onClose}
      onConfirm={() => api.put('/api/podium/handlers/{name}/resume', { path: { name } })}
      done={({ heldMessages, active }) => {
        const held = counted(heldMessages, 'held message');
        if (!heldMessages) return `Resumed ${name}.`;
        return {
          message: `Resumed ${name}. It will apply ${held}${active ? '' : ' once it is active'}.`,
          tone: 'busy',
        };
      }}
    >
      <WithHealth query={query}>
        {(health) => (
          <>
            <Text inherit>{health.paused ? <PauseFacts health={health} /> : 'It is not paused any more.'}</Text>
            <Backlog health={health} blocker={!health.active && 'It applies nothing until it is also activated.'} />
          </>
        )}
      </WithHealth>
    </Confirm>
  );
}

export function Remove({ name, onClose }: DialogProps) {
  const query = useHealth(name);
  const item = { what: `the handler ${name}`, read: () => readHandler(name) };
  const stored = useItemToDelete(item);
  const deleting = useDelete({
    ...item,
    base: stored.data,
    verb: 'Remove',
    remove: (expects) => api.delete('/api/event/{name}', { path: { name }, expects }),
  });
  return (
    <Confirm
      title={`Remove ${name}?`}
      verb="Remove"
      danger
      onClose={onClose}
      onConfirm={deleting.remove}
      done={(notice) => notice}
      disabled={!deleting.isReady || query.data === undefined}
    >
      <Loaded query={stored}>
        {(found) => found && <Text inherit>Its actions: {describeActions(parseJson(found.text) as Handler)}.</Text>}
      </Loaded>
      <WithHealth query={query}>
        {({ event, heldMessages, waitingMessages, paused }) => (
          <>
            <Text inherit fw={heldMessages ? 600 : undefined}>
              {heldMessages
                ? `It holds ${counted(heldMessages, 'message')}. Held messages become dead letters, which can be replayed only to a handler with the same name and event.`
                : `It holds no messages.${paused ? ' Any that it holds when it is removed become dead letters.' : ''}`}
            </Text>
            {waitingMessages > heldMessages && (
              <Text inherit>
                Stored for {event} and left for the next active handler:{' '}
                {counted(waitingMessages - heldMessages, 'message')}.
              </Text>
            )}
            <Text inherit>{afterwards(event)}</Text>
          </>
        )}
      </WithHealth>
    </Confirm>
  );
}
