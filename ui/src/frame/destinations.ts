/** Where the jump box's text can lead. */

import { api } from '../api';
import { quoted } from '../format';
import { definitionLink, runLink, runsLink } from '../links';
import { SCREEN_GROUPS } from './navigation';

const ID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;
const FIELD = /^((?:input|output)\.[^\s=]+)\s*(?:=|IN\s*\()\s*(.+)$/i;
const MAX_WORKFLOWS = 6;

export interface Destination {
  label: string;
  kind: string;
  to: string | (() => Promise<string>);
}

async function hasRuns(field: string, value: string) {
  const query = { query: `${field}=${quoted(value)}`, size: 1 };
  return (await api.get('/api/workflow/search', { query })).totalHits > 0;
}

/** A UUID may be a run's id, a correlation id, or a part of one. Only the server knows which. */
async function placeOf(id: string, text: string) {
  const run = runLink(id.toLowerCase());
  try {
    if (await hasRuns('workflowId', id.toLowerCase())) return run;
    const isWhole = text === id || (await hasRuns('correlationId', text));
    return runsLink({ correlationId: isWhole ? text : id });
  } catch {
    // A worker's key can read a run, but cannot search.
    return run;
  }
}

/** Turns `input.name=Ada Byron` into a query. Text that is already written as one stays as it is. */
function queryFor(text: string) {
  const [, field, value] = FIELD.exec(text) ?? [];
  if (!field || !value) return undefined;
  const isQuery = /^["']|^[\w.-]+$|\s(AND|OR|IN)\b/i.test(value) || !text.includes('=');
  return isQuery ? text : `${field}=${quoted(value)}`;
}

export function destinations(text: string, workflows: string[]): Destination[] {
  const matches = (name: string) => name.toLowerCase().includes(text.toLowerCase());
  const screens = SCREEN_GROUPS.flatMap((group) => group.screens).filter(({ label }) => matches(label));
  const pages = screens.map(({ to, label }) => ({ to, label, kind: 'Page' }));
  if (!text) return pages;
  const query = queryFor(text);
  // An id may be pasted as part of a log line or a link.
  const id = ID.exec(text)?.[0];
  return [
    ...(query ? [{ to: runsLink({ query }), label: text, kind: 'Runs with this value' }] : []),
    ...(id ? [{ to: () => placeOf(id, text), label: id, kind: 'Run with this id' }] : []),
    ...pages,
    ...workflows
      .filter(matches)
      .slice(0, MAX_WORKFLOWS)
      .map((name) => ({ to: definitionLink(name), label: name, kind: 'Workflow' })),
    { to: runsLink({ correlationId: text }), label: text, kind: 'Runs with this correlation id' },
    { to: runsLink({ text }), label: text, kind: 'Runs that contain this text' },
  ];
}
