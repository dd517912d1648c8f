/** Unsaved edits in the tab's storage, so that they survive a reload. Other tabs and namespaces do not see them. */

import { useEffect, useState } from 'react';

import { currentNamespace, isJsonObject, parseJson, stringifyJson } from '../api';
import type { Stored } from './useSave';

export interface Edit {
  /** The stored text that the edits began from. */
  base: Stored;
  text: string;
}

const keyOf = (id: string) => `podium-draft ${currentNamespace()} ${id}`;

/** Storage may be full or turned off. The question before leaving the page still protects the edits then. */
function inStorage<T>(action: () => T) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

export function keptEdit(id: string): Edit | undefined {
  const kept = inStorage(() => parseJson(sessionStorage.getItem(keyOf(id)) ?? 'null'));
  const isEdit = isJsonObject(kept) && typeof kept.text === 'string' && isJsonObject(kept.base);
  return isEdit ? (kept as unknown as Edit) : undefined;
}

export function useKeptEdit(id: string) {
  const [edit, setEdit] = useState(() => keptEdit(id));
  useEffect(() => {
    const forget = () => inStorage(() => sessionStorage.removeItem(keyOf(id)));
    forget();
    if (edit) inStorage(() => sessionStorage.setItem(keyOf(id), stringifyJson(edit)));
    // The user is asked before the address changes. If the editor goes away for another reason, the edits stay.
    const address = location.hash;
    return () => void (location.hash !== address && forget());
  }, [id, edit]);
  return [edit, setEdit] as const;
}
