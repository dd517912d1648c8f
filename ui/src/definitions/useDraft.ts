import { useDebouncedValue } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import type { Location } from 'react-router';

import { api, ApiError, useRefusal, type Schemas } from '../api';
import { useLeaveGuard } from '../components';
import { memberOf, scalarOf } from '../editor/schema';
import { parseText, rangeAt, repeatedKeys, type Parsed, type Problem } from '../editor/text';
import { useKeptEdit } from './keptEdits';
import type { Kind } from './queries';
import type { Stored } from './useSave';

const DEBOUNCE_MS = 300;
const ABOUT_KEYS = ['misspelt-field', 'unknown-field', 'unused-field'];
const ROUTES = { workflow: '/api/metadata/workflow/validate', task: '/api/podium/task-definitions/validate' } as const;

async function validate(kind: Kind, rawBody: string, signal: AbortSignal) {
  try {
    return { findings: (await api.post(ROUTES[kind], { rawBody, signal })).findings, isRefused: false };
  } catch (error) {
    const findings =
      error instanceof ApiError && (memberOf(error.body, 'findings') as Schemas['Finding'][] | undefined);
    if (!findings) throw error;
    return { findings, isRefused: true };
  }
}

function toProblem(parsed: Parsed, { severity, cause, fix, code, steps = [] }: Schemas['Finding']): Problem {
  return { severity, cause, fix, ...rangeAt(parsed, steps, ABOUT_KEYS.includes(code) ? 'key' : 'value') };
}

/** Validates the text on the server. `problems` is undefined until the result arrives. */
function useCheck(kind: Kind, parsed: Parsed) {
  const refusal = useRefusal('validate');
  const [debounced] = useDebouncedValue(parsed, DEBOUNCE_MS);
  const report = useQuery({
    queryKey: ['findings', kind, debounced.text],
    queryFn: ({ signal }) => validate(kind, debounced.text, signal),
    enabled: !refusal && !debounced.syntaxError,
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const isCurrent = debounced === parsed;
  const unchecked = refusal ?? report.error?.message;
  const problems = useMemo(() => {
    if (!isCurrent) return undefined;
    if (parsed.syntaxError) return [parsed.syntaxError];
    if (!report.data && !unchecked) return undefined;
    return [...(report.data?.findings ?? []).map((each) => toProblem(parsed, each)), ...repeatedKeys(parsed.tree)];
  }, [isCurrent, parsed, report.data, unchecked]);
  return { debounced, problems, unchecked, isRefused: isCurrent && Boolean(report.data?.isRefused) };
}

export type Draft = ReturnType<typeof useDraft>;

const documentAt = ({ pathname, search }: Location) => `${pathname} ${new URLSearchParams(search).get('version')}`;

/** Holds the edits to the stored text that `id` names. Until there are any, the text follows the server's. */
export function useDraft(kind: Kind, id: string, stored: Stored) {
  const [edit, setEdit] = useKeptEdit(id);
  const text = edit?.text ?? stored.text;
  const isEdited = text !== stored.text;
  useLeaveGuard((to) => isEdited && (!to || documentAt(to.currentLocation) !== documentAt(to.nextLocation)));
  const parsed = useMemo(() => parseText(text), [text]);
  const check = useCheck(kind, parsed);
  const name = scalarOf(parsed.value, 'name');

  let whyNotSave;
  if (parsed.syntaxError) whyNotSave = 'The text is not valid JSON yet.';
  else if (typeof name !== 'string' || !name.trim()) whyNotSave = 'The definition needs a "name".';
  else if (check.isRefused) whyNotSave = 'The server would refuse this. Fix the errors listed under the editor.';

  return {
    kind,
    parsed,
    ...check,
    name: String(name),
    isEdited,
    /** The stored text that the edits are based on. */
    base: edit?.base ?? stored,
    whyNotSave,
    setText: (next: string) => setEdit(next === stored.text ? undefined : { base: edit?.base ?? stored, text: next }),
    discard: () => setEdit(undefined),
  };
}
