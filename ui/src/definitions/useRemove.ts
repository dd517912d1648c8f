/** Removes a stored item only as it was when its dialog read it. */

import { useQuery } from '@tanstack/react-query';
import { useRef } from 'react';

import { ApiError } from '../api';
import type { Attempt, Notice } from '../components';
import { nullIfMissing, type Stored } from './useSave';

interface Options {
  /** Such as "the handler on_order". */
  item: string;
  read: () => Promise<Stored>;
  remove: (expects: string | undefined) => Promise<unknown>;
}

export function useRemove({ item, read, remove }: Options) {
  const stored = useQuery({
    queryKey: ['to-remove', item],
    queryFn: () => nullIfMissing(read()),
    gcTime: 0,
    staleTime: Infinity,
  });
  // A repeat keeps the first ETag, or it would remove an item that someone has created under the name since.
  const expected = useRef<string>(undefined);

  async function onConfirm({ isRepeat }: Attempt): Promise<Notice> {
    expected.current ??= stored.data?.etag;
    try {
      if (!expected.current) throw new ApiError(404, '');
      await remove(expected.current);
    } catch (error) {
      const status = error instanceof ApiError ? error.status : undefined;
      if (status === 412) {
        expected.current = undefined;
        await stored.refetch();
        throw new ApiError(412, `Someone else has saved ${item}, so it was not removed. Check it, and press again.`);
      }
      if (status !== 404) throw error;
      if (!isRepeat) return { message: `Someone else had already removed ${item}.`, tone: 'idle' };
    }
    return `Removed ${item}.`;
  }

  return { stored, confirm: { onConfirm, done: (notice: Notice) => notice, disabled: stored.data === undefined } };
}
