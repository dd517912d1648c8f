/** What a person has entered in a form, and how a field's text becomes JSON. Values stay text, to keep every digit. */

import type { Node } from 'jsonc-parser';

import { membersOf, parseText, sourceOf } from '../editor/text';
import type { Choice } from './schema';
import { mustBe } from './wording';

export interface Entry {
  text?: string;
  /** In a field with no type, how the person chose to have the text read. */
  readAs?: 'text' | 'json';
  /** Its own field could not show it, so it is edited as JSON. */
  isJson?: boolean;
  members?: Map<string, Entry>;
  items?: Entry[];
  /** It came from JSON text, so it is shown even if the schema does not name it. */
  isGiven?: boolean;
  /** That text, until the entry is edited. */
  source?: string;
}

export interface Control {
  kind: 'any' | 'text' | 'number' | 'choice' | 'json';
  types: unknown[];
  choices?: Choice[];
}

export interface Reading {
  json?: string;
  type?: Node['type'];
  problem?: string;
}

function entryAt(json: string, node: Node): Entry {
  const entry = { isGiven: true, source: sourceOf(json, node) };
  if (node.type === 'array') return { ...entry, items: node.children?.map((item) => entryAt(json, item)) };
  if (node.type !== 'object') return entry;
  return { ...entry, members: new Map(membersOf(node).map(({ key, node }) => [key, entryAt(json, node)])) };
}

export function entryOf(json: string): Entry {
  const { tree } = parseText(json);
  return tree ? entryAt(json, tree) : {};
}

export const hasContent = (entry: Entry): boolean =>
  Boolean(entry.text || entry.source || entry.items?.length) || [...(entry.members?.values() ?? [])].some(hasContent);

/** Whether text in a field with no type is evidently JSON. `007`, `1.10` and `1e3` would not come back as typed. */
const looksLikeJson = (text: string) =>
  /^(\s*[[{]|(true|false|null|0|-?[1-9]\d*)$)/.test(text) || (/^-?\d+\.\d+$/.test(text) && String(+text) === text);

const GROUPED_NUMBER = 'Write the number with no commas or spaces, and with a point before any decimals.';

/** An empty field gives no value. */
export function read({ kind, types, choices }: Control, { text, readAs }: Entry): Reading {
  if (!text) return {};
  const isText = kind === 'any' ? (readAs ? readAs === 'text' : !looksLikeJson(text)) : kind === 'text';
  if (isText) return { json: JSON.stringify(text), type: 'string' };
  if (kind === 'choice' && !choices?.some(({ json }) => json === text)) return { problem: 'Choose one of these.' };
  const { tree, syntaxError } = parseText(text);
  if (kind === 'number' && (syntaxError || !['number', 'null'].includes(tree?.type ?? ''))) {
    if (/^\s*-?\d+[, ']\d[\d,. ']*$/.test(text)) return { problem: GROUPED_NUMBER };
    return { problem: /^\s*-?0\d/.test(text) ? 'A number has no zero in front.' : mustBe(types) };
  }
  return syntaxError ? { problem: syntaxError.cause } : { json: text.trim(), type: tree?.type };
}

/** The entry with which a control gives exactly this JSON. */
export function entryGiving(control: Control, source: string): Entry {
  const value: unknown = parseText(source).value;
  const text = typeof value === 'string' && control.kind !== 'choice' && control.kind !== 'json' ? value : undefined;
  const json = typeof value === 'string' ? JSON.stringify(value) : source;
  const candidates: Entry[] = [{ text }, { text, readAs: 'text' }, { text: json }, { text: json, readAs: 'json' }];
  const fits = (entry: Entry) => !/[\r\n]/.test(entry.text ?? '') && read(control, entry).json === json;
  return candidates.find((entry) => entry.text !== '""' && fits(entry)) ?? { text: source, isJson: true };
}
