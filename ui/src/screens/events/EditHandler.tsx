import { Divider } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, ApiError, parseJson, stringifyJson } from '../../api';
import { Confirm, Loaded } from '../../components';
import { isStored, useSave, type Stored } from '../../definitions/useSave';
import { draftOf, handlerOf, readActions, type Draft } from './draft';
import { Findings } from './Findings';
import type { DialogProps } from './HandlerDialogs';
import { HandlerFields } from './HandlerFields';
import { readHandler, useHealth, type Handler } from './handlers';
import { Backlog } from './Health';
import { TryOut } from './TryOut';

const NEW: Handler = { active: true };

/** These routes refuse a handler that exists, or does not, before they look at the request's condition. */
async function write(text: string, expects?: string | null) {
  try {
    await (expects ? api.put : api.post)('/api/event', { rawBody: text, expects });
  } catch (error) {
    const isConflict = error instanceof ApiError && error.status === (expects ? 404 : 409);
    throw isConflict ? new ApiError(412, error.message) : error;
  }
}

function useDraft(base: Stored | null | undefined) {
  const [changes, setChanges] = useState<Partial<Draft>>({});
  const stored = base ? (parseJson(base.text) as Handler) : NEW;
  const original = draftOf(stored);
  const draft = { ...original, ...changes };
  const handler = handlerOf(draft, stored);
  const text = stringifyJson(handler, 2);
  const saving = useSave({
    noun: 'handler',
    base,
    id: base === null ? draft.name : undefined,
    text,
    read: () => readHandler(draft.name),
    write: (expects) => write(text, expects),
    holds: () => isStored('handler', draft.name, text),
  });
  const problem = readActions(draft.actions).problem && 'Correct the actions first.';
  return {
    draft,
    saving,
    fields: { draft, onChange: (more: Partial<Draft>) => setChanges({ ...changes, ...more }) },
    checks: (
      <>
        {draft.name && draft.event && readActions(draft.actions).value?.length ? <Findings text={text} /> : null}
        <Divider />
        <TryOut subject={{ handler }} whyNot={problem} />
      </>
    ),
    confirm: {
      size: 'xl',
      verb: saving.conflict && saving.seen ? 'Overwrite' : base === null ? 'Create' : 'Save',
      onConfirm: saving.save,
      isEdited: stringifyJson(draft) !== stringifyJson(original),
      disabled: !saving.isReady || Boolean(problem) || !draft.name,
    },
  };
}

export function NewHandler({ taken, onClose }: { taken: string[]; onClose: () => void }) {
  // After a lost answer the list has this handler too, and the repeat must stay possible.
  const [existing] = useState(taken);
  const { draft, saving, fields, checks, confirm } = useDraft(null);
  const nameProblem = existing.includes(draft.name) && 'There is already a handler with this name.';
  return (
    <Confirm
      title="New handler"
      done={`Created the handler ${draft.name}.`}
      onClose={onClose}
      {...confirm}
      disabled={confirm.disabled || Boolean(nameProblem)}
    >
      <HandlerFields {...fields} isNew nameProblem={nameProblem} />
      {checks}
      {saving.conflict}
    </Confirm>
  );
}

export function EditHandler({ name, onClose }: DialogProps) {
  const stored = useQuery({
    queryKey: ['handler-to-edit', name],
    queryFn: () => readHandler(name),
    gcTime: 0,
    // The form is based on what was read first, so it is not read again.
    enabled: (query) => !query.state.data,
  });
  const { data: health } = useHealth(name);
  const { draft, saving, fields, checks, confirm } = useDraft(stored.data);
  return (
    <Confirm title={`Edit ${name}`} done={`Saved the handler ${name}.`} onClose={onClose} {...confirm}>
      <Loaded query={stored}>
        {() => (
          <>
            <HandlerFields {...fields} isNew={false} />
            {health && !health.active && draft.active && draft.event === health.event && (
              <Backlog health={health} blocker={health.paused && 'It applies nothing until it is also resumed.'} />
            )}
            {checks}
            {saving.conflict}
          </>
        )}
      </Loaded>
    </Confirm>
  );
}
