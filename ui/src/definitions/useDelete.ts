import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { ApiError } from '../api';
import type { Attempt, Notice } from '../components';
import { isRefusal, nullIfMissing, type Stored } from './useSave';

interface Options {
  /** Such as "version 2 of order". */
  what: string;
  /** What the user has seen: null if it was gone, undefined while it loads. Only the first value counts. */
  base: Stored | null | undefined;
  read: () => Promise<Stored | null>;
  remove: (expects: string | undefined) => Promise<unknown>;
  /** As on the dialog's button. */
  verb?: 'Delete' | 'Remove';
  /** Set if the text leaves out something that is stored, such as a secret. Equal texts then prove nothing. */
  hasHiddenFields?: boolean;
}

/** Reads the item, for a dialog that opens from a list and so has no `base` yet. It is null once it is gone. */
export const useItemToDelete = ({ what, read }: Pick<Options, 'what' | 'read'>) =>
  useQuery({ queryKey: ['to-delete', what], queryFn: () => nullIfMissing(read()), gcTime: 0, staleTime: Infinity });

/** Deletes an item unless it has changed since the dialog opened. `remove` resolves to a notice of what happened. */
export function useDelete({ what, base, read, remove, verb = 'Delete', hasHiddenFields }: Options) {
  const [seen, setSeen] = useState(base);
  if (seen === undefined && base !== undefined) setSeen(base);
  const action = verb.toLowerCase();
  const deleted = `${verb}d ${what}.`;

  async function removeSeen({ isRepeat }: Attempt): Promise<Notice> {
    try {
      if (seen) return await remove(seen.etag).then(() => deleted);
    } catch (error) {
      if (!isRefusal(error, 404) && !isRefusal(error, 412)) throw error;
    }
    const now = await nullIfMissing(read());
    if (!now) return isRepeat ? deleted : { message: `Someone else had already ${action}d ${what}.`, tone: 'warn' };
    // Saving an item unchanged, as workers do when they start, changes only its time and its ETag.
    // On a repeat, though, it may have been created anew since the first press deleted it.
    if (now.text === seen?.text && !hasHiddenFields && !isRepeat) return remove(now.etag).then(() => deleted);
    setSeen(now);
    throw new ApiError(
      412,
      `Someone else has saved ${what} meanwhile. Cancel to look at it, or ${action} it all the same.`,
    );
  }

  return { remove: removeSeen, isReady: seen !== undefined };
}
