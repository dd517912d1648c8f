import { Checkbox, Fieldset, SimpleGrid, Text, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, parseJson, stringifyJson } from '../../api';
import { Confirm, Loaded, type Attempt, type Notice } from '../../components';
import { isRefusal, nullIfMissing, useSave } from '../../definitions/useSave';
import {
  fieldsOf,
  isValid,
  problemWith,
  QUOTAS,
  RETENTION,
  settingsOf,
  typedOf,
  type Namespace,
  type Typed,
} from './settings';

const NAME = /^[a-z][a-z0-9_-]{0,39}$/;
const NAME_RULE = 'Up to 40 lower-case letters, digits, - and _, beginning with a letter.';

interface Props {
  name: string;
  onClose: () => void;
}

function SettingsFields({ typed, onChange }: { typed: Typed; onChange: (typed: Typed) => void }) {
  const input = (field: keyof Typed) => ({
    autoComplete: 'off',
    value: typed[field] ?? '',
    onChange: (event: { currentTarget: HTMLInputElement }) =>
      onChange({ ...typed, [field]: event.currentTarget.value }),
  });
  const numbers = (legend: string, labels: Record<string, string>, placeholder: string) => (
    <Fieldset legend={legend}>
      <SimpleGrid cols={{ base: 2, xs: 3 }} spacing="xs">
        {fieldsOf(labels).map((field) => (
          <TextInput
            key={field}
            label={labels[field]}
            inputMode="decimal"
            placeholder={placeholder}
            error={problemWith(field, typed)}
            {...input(field)}
          />
        ))}
      </SimpleGrid>
    </Fieldset>
  );
  return (
    <>
      <TextInput label="Description" maxLength={500} {...input('description')} />
      {numbers('Quotas', QUOTAS, 'No limit')}
      {numbers('Days to keep', RETENTION, 'As the server')}
    </>
  );
}

export function CreateNamespace({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState('');
  const [typed, setTyped] = useState<Typed>({});

  async function create({ isRepeat }: Attempt): Promise<Notice> {
    try {
      await api.post('/api/podium/namespaces', { body: { name, ...settingsOf(typed) } });
      return `Created the namespace ${name}.`;
    } catch (error) {
      const mayBeOurs = isRepeat && isRefusal(error, 409);
      if (!mayBeOurs || !(await nullIfMissing(read(name)))) throw error;
      return { message: `The namespace ${name} exists now. Check its settings.`, tone: 'warn' };
    }
  }

  return (
    <Confirm
      title="New namespace"
      verb="Create"
      size="lg"
      disabled={!NAME.test(name) || !isValid(typed)}
      onConfirm={create}
      done={(notice) => notice}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        description="It is part of the namespace’s URLs, and cannot be changed."
        error={name && !NAME.test(name) && NAME_RULE}
        data-autofocus
        autoComplete="off"
        autoCapitalize="none"
        value={name}
        onChange={(event) => setName(event.currentTarget.value.trim())}
      />
      <SettingsFields typed={typed} onChange={setTyped} />
    </Confirm>
  );
}

const textOf = (typed: Typed) => stringifyJson(settingsOf(typed), 2);

async function read(name: string) {
  const { text, etag } = await api.getTagged('/api/podium/namespaces/{name}', { path: { name } });
  const namespace = parseJson(text) as Namespace;
  return { namespace, text: textOf(typedOf(namespace)), etag };
}

export function EditNamespace({ name, onClose }: Props) {
  // Read once for this dialog, so that the form does not change under the user's hands.
  const stored = useQuery({
    queryKey: ['namespace-form', name],
    queryFn: () => read(name),
    gcTime: 0,
    staleTime: 'static',
  });
  const [edited, setEdited] = useState<Typed>();
  const typed = edited ?? (stored.data ? typedOf(stored.data.namespace) : {});
  const saving = useSave({
    noun: 'namespace',
    base: stored.data,
    text: textOf(typed),
    read: () => read(name),
    write: async (expects) => {
      // The route replaces every setting, and the form does not have the brokers.
      const { brokers } = (await read(name)).namespace;
      const body = { ...settingsOf(typed), brokers };
      return api.put('/api/podium/namespaces/{name}', { path: { name }, body, expects });
    },
  });
  return (
    <Confirm
      title={`Settings of ${name}`}
      verb={saving.conflict ? 'Overwrite' : 'Save'}
      size="lg"
      disabled={!saving.isReady || !isValid(typed)}
      onConfirm={saving.save}
      done={`Saved the settings of ${name}.`}
      onClose={onClose}
    >
      <Loaded query={stored}>{() => <SettingsFields typed={typed} onChange={setEdited} />}</Loaded>
      <Text inherit c="dimmed">
        Fewer days take effect on what is already stored, and what is deleted cannot be brought back.
      </Text>
      {saving.conflict}
    </Confirm>
  );
}

export function RemoveNamespace({ name, onClose }: Props) {
  const [typedName, setTypedName] = useState('');
  const [force, setForce] = useState(false);

  async function remove({ isRepeat }: Attempt) {
    const removing = api.delete('/api/podium/namespaces/{name}', { path: { name }, query: { force } });
    await (isRepeat ? nullIfMissing(removing) : removing);
  }

  return (
    <Confirm
      title={`Remove the namespace ${name}?`}
      verb="Remove"
      danger
      disabled={typedName.trim() !== name}
      onConfirm={remove}
      done={`Removed the namespace ${name}.`}
      onClose={onClose}
    >
      <Text inherit>
        Its definitions, runs, secrets, files and audit log are deleted, and the keys that reach only it are revoked.
        This cannot be undone.
      </Text>
      <TextInput
        label={`Type ${name} to confirm`}
        data-autofocus
        autoComplete="off"
        autoCapitalize="none"
        value={typedName}
        onChange={(event) => setTypedName(event.currentTarget.value)}
      />
      <Checkbox
        label="Remove it even if it has open runs"
        checked={force}
        onChange={(event) => setForce(event.currentTarget.checked)}
      />
    </Confirm>
  );
}
