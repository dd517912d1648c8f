import { NativeSelect, PasswordInput, Radio, Stack, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, parseJson, type Schemas } from '../../api';
import { Confirm, Loaded, type Attempt } from '../../components';
import { Usage } from '../../definitions/Usage';
import { useSave } from '../../definitions/useSave';
import type { Generated } from './SecretDialog';
import { newSecret, readWebhook, SCHEMES, textOf, type Webhook } from './webhooks';

interface Props {
  /** Without it, the dialog creates a webhook. */
  name?: string;
  taken: string[];
  onGenerated: (generated: Generated) => void;
  onClose: () => void;
}

export function EditWebhook({ name: storedName, taken, onGenerated, onClose }: Props) {
  const isNew = storedName === undefined;
  // After a lost answer the list has this webhook too, and the repeat must stay possible.
  const [existing] = useState(taken);
  const [generated] = useState(newSecret);
  const stored = useQuery({
    queryKey: ['webhook-to-edit', storedName],
    queryFn: () => (isNew ? null : readWebhook(storedName)),
    gcTime: 0,
    initialData: isNew ? null : undefined,
    // The form is based on what was read first, so it is not read again.
    enabled: (query) => query.state.data === undefined,
  });
  const old = stored.data ? (parseJson(stored.data.text) as Webhook) : undefined;
  const original = {
    name: storedName ?? '',
    direction: old?.url ? 'outgoing' : 'incoming',
    url: old?.url ?? '',
    scheme: old?.scheme ?? 'standard',
    secretSource: isNew ? 'generate' : 'keep',
    secret: '',
  };
  const [changes, setChanges] = useState<Partial<typeof original>>({});
  const form = { ...original, ...changes };
  const set = (field: keyof typeof form) => (value: string) => setChanges({ ...changes, [field]: value });
  const bound = (field: keyof typeof form) => ({
    value: form[field],
    onChange: (event: { currentTarget: { value: string } }) => set(field)(event.currentTarget.value),
  });

  const { name, secretSource } = form;
  const isOutgoing = form.direction === 'outgoing';
  const fields = { url: isOutgoing ? form.url.trim() : '', scheme: isOutgoing ? 'standard' : form.scheme };
  const secret = { generate: generated, own: form.secret }[secretSource];
  const body = { ...fields, secret } as Schemas['WebhookRequest'];
  const saving = useSave({
    noun: 'webhook',
    base: stored.data,
    id: name,
    text: textOf(fields),
    read: () => readWebhook(name),
    write: (expects) => api.put('/api/podium/webhooks/{name}', { path: { name }, body, expects }),
    hasHiddenFields: Boolean(secret),
    // The server itself recognises the repeat of a save that has a secret.
    holds: (now) => !secret && now.text === textOf(fields),
  });
  const nameProblem = isNew && existing.includes(name) && 'There is already a webhook with this name.';

  async function save(attempt: Attempt) {
    // The server generates a secret if the webhook has been removed meanwhile, and is created anew without one.
    const made = (await saving.save(attempt))?.secret ?? (secretSource === 'generate' && generated);
    if (made) onGenerated({ name, secret: made, isOutgoing });
  }

  return (
    <Confirm
      title={isNew ? 'New webhook' : `Edit ${name}`}
      verb={saving.conflict && saving.seen ? 'Overwrite' : isNew ? 'Create' : 'Save'}
      size="lg"
      done={`${isNew ? 'Created' : 'Saved'} the webhook ${name}.`}
      isEdited={Object.keys(changes).length > 0}
      disabled={!saving.isReady || !name || Boolean(nameProblem) || (isOutgoing && !fields.url) || secret === ''}
      onClose={onClose}
      onConfirm={save}
    >
      <Loaded query={stored}>
        {() => (
          <>
            {isNew && <TextInput label="Name" error={nameProblem} data-autofocus {...bound('name')} />}
            <Radio.Group label="Direction" value={form.direction} onChange={set('direction')}>
              <Stack gap={8} mt={6}>
                <Radio
                  value="incoming"
                  label="Incoming"
                  description="Others call Podium, and handlers get the calls."
                />
                <Radio value="outgoing" label="Outgoing" description="Podium sends events and notifications to it." />
              </Stack>
            </Radio.Group>
            {isOutgoing ? (
              <TextInput label="URL" inputMode="url" placeholder="https://" {...bound('url')} />
            ) : (
              <NativeSelect
                label="Signature scheme"
                data={Object.entries(SCHEMES).map(([value, label]) => ({ value, label }))}
                {...bound('scheme')}
              />
            )}
            <Radio.Group
              label="Signing"
              description={
                isNew
                  ? 'Calls are signed with a secret, which cannot be read again once it is saved.'
                  : 'A new secret replaces the old one at once, so the other side must change too.'
              }
              value={secretSource}
              onChange={set('secretSource')}
            >
              <Stack gap={8} mt={6}>
                {!isNew && <Radio value="keep" label="Keep the current secret" />}
                <Radio value="generate" label="Generate a new secret" />
                <Radio value="own" label="Use a secret that I have" />
              </Stack>
            </Radio.Group>
            {secretSource === 'own' && (
              <PasswordInput
                label="Secret"
                description={`At least 16 bytes${fields.scheme === 'standard' ? ', in base64, usually after whsec_' : ''}.`}
                autoComplete="new-password"
                {...bound('secret')}
              />
            )}
            {!isNew && form.direction !== original.direction && <Usage kind="webhook" name={name} />}
            {saving.conflict}
          </>
        )}
      </Loaded>
    </Confirm>
  );
}
