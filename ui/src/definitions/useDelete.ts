import { useState } from 'react';

import { ApiError } from '../api';
import type { Attempt, Notice } from '../components';
import { isRefusal, nullIfMissing, type Stored } from './useSave';

interface Options {
  /** Such as "version 2 of order". */
  what: string;
  /** What the user has seen, or undefined while it loads. Only the first value counts. */
  base: Stored | undefined;
  read: () => Promise<Stored | null>;
  remove: (expects: string | undefined) => Promise<unknown>;
}

/** Deletes an item unless it has changed since the dialog opened. `remove` resolves to a notice of what happened. */
export function useDelete({ what, base, read, remove }: Options) {
  const [seen, setSeen] = useState(base);
  if (!seen && base) setSeen(base);
  const deleted = `Deleted ${what}.`;

  async function removeSeen({ isRepeat }: Attempt): Promise<Notice> {
    try {
      await remove(seen?.etag);
      return deleted;
    } catch (error) {
      if (!isRefusal(error, 404) && !isRefusal(error, 412)) throw error;
    }
    const now = await nullIfMissing(read());
    if (!now) return isRepeat ? deleted : { message: `Someone else had already deleted ${what}.`, tone: 'warn' };
    // Saving an item unchanged, as workers do when they start, changes only its time and its ETag.
    if (now.text === seen?.text) return remove(now.etag).then(() => deleted);
    setSeen(now);
    throw new ApiError(
      412,
      `Someone else has saved ${what} meanwhile. Cancel to look at it, or delete it all the same.`,
    );
  }

  return { remove: removeSeen, isReady: Boolean(seen) };
}
