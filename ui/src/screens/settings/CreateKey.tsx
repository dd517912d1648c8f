import { Button, Code, Group, Input, Modal, Radio, Stack, Text, TextInput } from '@mantine/core';
import { useState } from 'react';

import { api, isUnanswered, type Schemas } from '../../api';
import { Confirm, Copy, useLeaveGuard, useReturnedFocus, type Attempt } from '../../components';
import { GroupsInput } from './EditGroups';
import { LimitsInput, type Limits } from './KeyLimits';

type Key = Schemas['KeyView'];

const ROLES: Record<Schemas['Role'], string> = {
  viewer: 'Reads runs, and answers the tasks that are assigned to it.',
  deployer: 'Registers definitions, handlers and schedules. Cannot read secrets or control runs.',
  approver: 'Sees and answers the approvals that are assigned to it or its groups, and nothing else.',
  worker: 'Polls for tasks, receives their secrets, and starts runs.',
  operator: 'Starts and controls runs, queues and schedules.',
  admin: 'Does everything, including changing definitions, secrets and keys.',
};

interface Props {
  keys: Key[];
  suggestions: string[];
  onCreated: (key: Key) => void;
  onClose: () => void;
}

export function CreateKey({ keys, suggestions, onCreated, onClose }: Props) {
  const [name, setName] = useState('');
  const [role, setRole] = useState<Schemas['Role']>('viewer');
  const [groups, setGroups] = useState<string[]>([]);
  const [limits, setLimits] = useState<Limits>({});
  // The server gives the secret again only to a repeat of the same request.
  const [isFixed, setFixed] = useState(false);
  const isNameTaken = !isFixed && keys.some((key) => key.name === name.trim() && !key.revokeTime);

  async function create({ key }: Attempt) {
    try {
      const body = { name: name.trim(), role, groups, ...limits };
      onCreated(await api.post('/api/podium/keys', { body, idempotencyKey: key }));
    } catch (error) {
      if (isUnanswered(error)) setFixed(true);
      throw error;
    }
  }

  return (
    <Confirm
      title="New key"
      verb="Create"
      disabled={!name.trim()}
      isEdited={groups.length > 0 || Object.values(limits).some(Boolean)}
      onConfirm={create}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        description={
          isNameTaken
            ? 'Another key has this name. Keys with the same name count as one person.'
            : 'The person or program. It appears in the audit log and in runs’ histories.'
        }
        data-autofocus
        autoComplete="off"
        readOnly={isFixed}
        value={name}
        onChange={(event) => setName(event.currentTarget.value)}
      />
      <Radio.Group label="Role" value={role} onChange={(chosen) => setRole(chosen as Schemas['Role'])}>
        <Stack gap="xs" mt={6}>
          {Object.entries(ROLES).map(([value, description]) => (
            <Radio key={value} value={value} label={value} description={description} disabled={isFixed} />
          ))}
        </Stack>
      </Radio.Group>
      <GroupsInput value={groups} onChange={setGroups} suggestions={suggestions} readOnly={isFixed} />
      <LimitsInput value={limits} onChange={setLimits} readOnly={isFixed} />
      {isFixed && (
        <Text inherit>
          Creating it again shows the same key’s secret. If you cancel instead, revoke the key if it is in the list.
        </Text>
      )}
    </Confirm>
  );
}

const always = () => true;

/** Only its own button closes it, since the secret cannot be shown again. */
export function NewSecret({ created, onClose }: { created: Key; onClose: () => void }) {
  const { name, keyId, keySecret } = created;
  useReturnedFocus();
  useLeaveGuard(always);
  return (
    <Modal
      opened
      title={`Created the key ${name}`}
      size="lg"
      onClose={onClose}
      withCloseButton={false}
      closeOnClickOutside={false}
      returnFocus={false}
    >
      <Stack fz="sm">
        <Text inherit>Copy the secret now. It is shown only once, and the server does not store it.</Text>
        {Object.entries({ 'Key id': keyId, 'Key secret': keySecret ?? '' }).map(([label, text]) => (
          <div key={label}>
            <Input.Label labelElement="div">{label}</Input.Label>
            <Group gap="xs" wrap="nowrap">
              <Code flex={1} p="xs" className="wrap" style={{ userSelect: 'all' }}>
                {text}
              </Code>
              <Copy text={text} what={label.toLowerCase()} />
            </Group>
          </div>
        ))}
        <Text inherit c="dimmed">
          The SDKs and the command line read them from CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET.
        </Text>
        <Group justify="flex-end">
          <Button onClick={onClose}>Done</Button>
        </Group>
      </Stack>
    </Modal>
  );
}
