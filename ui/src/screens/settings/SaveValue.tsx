import { Checkbox, Text, Textarea, TextInput } from '@mantine/core';
import { useState, type CSSProperties } from 'react';

import { api, ApiError } from '../../api';
import { Confirm, Loaded, type Attempt } from '../../components';
import { Usage } from '../../definitions/Usage';
import { isRefusal, useSave } from '../../definitions/useSave';
import { expressionFor, KINDS, readValue, useValueAtOpening, type Kind } from './values';

// A password field would drop the line breaks of a pasted certificate.
const CONCEALED = { WebkitTextSecurity: 'disc' } as CSSProperties;

/** Edits the value called `name`, or creates one if there is no name. */
export function SaveValue({ kind, name: existing, onClose }: { kind: Kind; name?: string; onClose: () => void }) {
  const { noun, change } = KINDS[kind];
  const [isNew, isSecret] = [existing === undefined, kind === 'secret'];
  const base = useValueAtOpening(kind, existing);
  const [typedName, setName] = useState('');
  const [typed, setTyped] = useState<string>();
  const [isShown, setShown] = useState(!isSecret);
  const name = existing ?? typedName.trim();
  const text = typed ?? base.data?.text ?? '';
  const nameProblem = /[.{}]/.test(name) && 'A name cannot hold “.”, “{” or “}”.';

  const saving = useSave({
    noun,
    base: isNew ? null : base.data,
    id: name,
    text,
    read: async () => {
      const value = await readValue(kind, name);
      if (value.stored) return value;
      throw new ApiError(409, `${name} comes from the server’s variable ${value.variable}. Choose another name.`);
    },
    write: (expects) => api.putForWarning(change, { path: { key: name }, body: text, expects }),
    // The server accepts a repeat of a save that went through, so a refusal is always someone else's change.
    holds: () => false,
    hasHiddenFields: true,
  });

  /** A secret's conflict has no diff to point to. */
  async function saveSecret(attempt: Attempt) {
    try {
      return await saving.save(attempt);
    } catch (error) {
      if (!isRefusal(error, 412)) throw error;
      const cause = isNew
        ? `A secret called ${name} exists already.`
        : 'Someone else has changed or deleted this secret.';
      throw new ApiError(412, `${cause} Your value is not saved. Save again to use it instead.`);
    }
  }

  const valueField = (
    <Textarea
      label={isSecret && !isNew ? 'New value' : 'Value'}
      description={text !== text.trim() && 'It begins or ends with a space or a line break, which will be stored too.'}
      inputWrapperOrder={['label', 'input', 'description']}
      autosize
      minRows={3}
      maxRows={12}
      spellCheck={false}
      autoComplete="off"
      autoCapitalize="off"
      autoFocus={!isNew}
      data-autofocus={!isNew || undefined}
      styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)', ...(!isShown && CONCEALED) } }}
      value={text}
      onChange={(event) => setTyped(event.currentTarget.value)}
    />
  );
  return (
    <Confirm
      title={isNew ? `New ${noun}` : `Edit ${name}`}
      verb={saving.conflict && saving.seen ? 'Overwrite' : 'Save'}
      size="lg"
      disabled={!saving.isReady || !name || Boolean(nameProblem) || (isSecret && !text)}
      onConfirm={isSecret ? saveSecret : saving.save}
      done={(warning) => (warning ? { message: `Saved ${name}. ${warning}`, tone: 'warn' } : `Saved ${name}.`)}
      onClose={onClose}
    >
      {isNew && (
        <TextInput
          label="Name"
          description={`Definitions read it as ${expressionFor(kind, name || 'NAME')}`}
          error={nameProblem}
          data-autofocus
          autoComplete="off"
          spellCheck={false}
          value={typedName}
          onChange={(event) => setName(event.currentTarget.value)}
        />
      )}
      {isNew ? valueField : <Loaded query={base}>{() => valueField}</Loaded>}
      {isSecret && (
        <Checkbox label="Show what I type" checked={isShown} onChange={(event) => setShown(event.target.checked)} />
      )}
      {!isNew && (
        <>
          <Text inherit>
            {isSecret
              ? 'The change applies at once, also to tasks that are already queued.'
              : 'The change applies to tasks that are scheduled from now on, also in open runs.'}
          </Text>
          <Usage kind={kind} name={name} />
        </>
      )}
      {!isSecret && saving.conflict}
    </Confirm>
  );
}
