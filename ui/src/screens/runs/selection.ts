/** Which runs are selected, and the query with which a bulk job finds exactly those. */

import { useState } from 'react';

import { stringifyJson } from '../../api';
import type { Filters, Search, Status } from './filters';

/** A query holds at most 1,000 values, and the filters need some of them. */
export const MAX_PICKED = 900;

export interface Selection {
  /** Every run that matches is selected, except `ids`. Otherwise only `ids` are. */
  isAll: boolean;
  ids: ReadonlySet<string>;
}

const NONE: Selection = { isAll: false, ids: new Set() };

export const selectedCount = ({ isAll, ids }: Selection, total: number) =>
  isAll ? Math.max(total - ids.size, 0) : ids.size;

/** A selection lasts across pages, but not past a change of filters. */
export function useSelection(filters: Filters) {
  const scope = stringifyJson(filters);
  const [state, setState] = useState({ scope, ...NONE });
  if (state.scope !== scope) setState({ scope, ...NONE });
  const { isAll, ids } = state;

  function select(changed: string[], isOn: boolean) {
    const next = new Set(ids);
    for (const id of changed) {
      if (isOn === isAll) next.delete(id);
      else next.add(id);
    }
    setState({ scope, isAll, ids: next });
  }

  return {
    isAll,
    ids,
    isActive: isAll || ids.size > 0,
    has: (id: string) => ids.has(id) !== isAll,
    select,
    selectAll: () => setState({ scope, ...NONE, isAll: true }),
    clear: () => setState({ scope, ...NONE }),
  };
}

/** The selected runs that still match the search, and have one of `statuses`. */
export function jobScope(search: Search, { isAll, ids }: Selection, statuses: Status[]) {
  const clauses = [
    // Without the parentheses, an OR in the search would escape the other clauses.
    search.query && `(${search.query})`,
    search.topLevelOnly && 'parentWorkflowId IS NULL',
    `status IN (${statuses.join()})`,
    ids.size && `workflowId ${isAll ? 'NOT IN' : 'IN'} (${[...ids].join()})`,
  ];
  return { query: clauses.filter(Boolean).join(' AND '), freeText: search.freeText };
}
