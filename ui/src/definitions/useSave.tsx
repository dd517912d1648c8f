/**
 * The one way to save an item that the server stores. It replaces only what the user has seen.
 *
 *     const saving = useSave({ noun, base, text, read, write: (expects) => api.put(..., { expects }) });
 *     <Confirm onConfirm={saving.save} disabled={!saving.isReady}> ... {saving.conflict} </Confirm>
 */

import { Alert, Paper } from '@mantine/core';
import { TriangleAlert } from 'lucide-react';
import { useState } from 'react';

import { api, ApiError, stringifyJson, type Schemas } from '../api';
import { Differences } from '../editor/Differences';

/** An item as it is shown in a diff, with the ETag that the server gave it. */
export interface Stored {
  text: string;
  etag?: string;
}

interface Options<Result> {
  /** Such as "schedule". */
  noun: string;
  /** What the user has seen: null for a new item, undefined while it loads. Only the first value counts. */
  base: Stored | null | undefined;
  /** Names the item, if the dialog lets the user choose it. When it changes, `base` is taken again. */
  id?: string;
  /** What would be saved, in the form of `base.text`. */
  text: string;
  /** Reads the item from the server, not from a cache. If there is none, it returns null or throws a 404. */
  read: () => Promise<Stored | null>;
  /** Passes `expects` on to `api.put` or `api.post`. */
  write: (expects: string | null | undefined) => Promise<Result>;
  /** Whether the stored item is what `write` stores. By default the texts must be equal. See `isStored`. */
  holds?: (stored: Stored) => boolean | Promise<boolean>;
  /** Set if the text leaves out something that is saved, such as a secret. Equal texts then prove less. */
  hasHiddenFields?: boolean;
}

export const isRefusal = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

export const nullIfMissing = <T,>(reading: Promise<T>) =>
  reading.catch((error: unknown) => (isRefusal(error, 404) ? null : Promise.reject(error)));

/** Asks the server whether saving this JSON would change nothing. Unlike a comparison of texts, it knows the defaults. */
export async function isStored(kind: Schemas['GivenDefinition']['kind'], name: string, json: string) {
  const rawBody = `[{"kind": "${kind}", "name": ${stringifyJson(name)}, "definition": ${json}}]`;
  return (await api.post('/api/podium/definitions/compare', { rawBody }))[0]?.action === 'unchanged';
}

export function useSave<Result>(options: Options<Result>) {
  const { noun, base, id, text, read, write, holds, hasHiddenFields } = options;
  const [state, setState] = useState({ id, seen: base, hasConflict: false });
  if (state.id !== id || (state.seen === undefined && base !== undefined))
    setState({ id, seen: base, hasConflict: false });
  const { seen, hasConflict } = state;

  /** Resolves to undefined if the item turns out to be saved already, as it is after a lost answer. */
  async function save({ isRepeat }: { isRepeat: boolean }): Promise<Result | undefined> {
    try {
      return await write(seen ? seen.etag : null);
    } catch (error) {
      if (!isRefusal(error, 412)) throw error;
    }
    const now = await nullIfMissing(read());
    if (now && (isRepeat || !hasHiddenFields) && (holds ? await holds(now) : now.text === text)) return undefined;
    // Saving an item unchanged, as workers do when they start, changes only its time and its ETag.
    if (now && now.text === seen?.text && !hasHiddenFields) return write(now.etag);
    setState({ id, seen: now, hasConflict: true });
    const cause =
      seen || !now ? `someone else has ${now ? 'changed' : 'deleted'} this ${noun}` : `this ${noun} exists already`;
    const outcome = isRepeat
      ? `Your text is not what is saved, because ${cause}.`
      : `Nothing was saved, because ${cause}.`;
    throw new ApiError(
      412,
      `${outcome} Your text is kept. ${now ? 'Compare the two before you save again.' : 'Save again to create it anew.'}`,
    );
  }

  return {
    save,
    isReady: seen !== undefined,
    /** What the next press replaces. */
    seen,
    /** For the dialog's body. It is null until a save has met someone else's change. */
    conflict: hasConflict ? <Conflict stored={seen ?? null} text={text} /> : null,
  };
}

/** The save's error says what happened, so this adds only the diff. An item that was deleted has none. */
function Conflict({ stored, text }: { stored: Stored | null; text: string }) {
  return stored && <Changes label="As saved now" stored={stored.text} text={text} />;
}

export function Warning({ children }: { children: string }) {
  return (
    <Alert color="yellow" py="xs" icon={<TriangleAlert size={18} />}>
      {children}
    </Alert>
  );
}

export function Changes({ label, stored, text }: { label: string; stored: string; text: string }) {
  return (
    <Paper withBorder style={{ overflow: 'hidden' }}>
      <Differences before={{ label, text: stored }} after={{ label: 'Your text', text }} maxHeight="38dvh" />
    </Paper>
  );
}
