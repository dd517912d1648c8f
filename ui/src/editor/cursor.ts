/** Where the cursor is in JSON that may be half written. */

import type { EditorState } from '@codemirror/state';
import { getLocation, type JSONPath } from 'jsonc-parser';

import type { Range } from './text';

export interface Cursor {
  /** Whether the token that the cursor is in is a string. Otherwise it is a bare word, which may be empty. */
  quoted: boolean;
  /** The token up to the cursor, without its opening quote. */
  typed: string;
  /** The token after the cursor, with its closing quote. */
  rest: string;
  role: 'key' | 'value';
  /** The path of the value or, for a key, of its object. */
  path: JSONPath;
  /** The first character after the token that is not blank. */
  next: string;
}

const TOKENS = /"(?:[^"\\]|\\.)*("?)|[\w.+-]+/g;

function tokenAt(state: EditorState, position: number): Range | undefined {
  const line = state.doc.lineAt(position);
  for (const match of line.text.matchAll(TOKENS)) {
    const from = line.from + match.index;
    const to = from + match[0].length;
    if (from >= position) break;
    if (position < to) {
      // A string that is not closed yet runs to the end of the line, or to the opening quote of the next string.
      const isUnclosed = match[1] === '' || (match[1] === '"' && /\w/.test(state.sliceDoc(to, to + 1)));
      return { from, to: isUnclosed ? position + state.sliceDoc(position, to).search(/\W|$/) : to };
    }
    // There is nothing to complete just after a closing quote.
    if (position === to) return match[1] ? undefined : { from, to };
  }
  return { from: position, to: position };
}

export function cursorAt(state: EditorState, text: string, position: number): Cursor | undefined {
  const token = tokenAt(state, position);
  if (!token) return undefined;
  const before = text.slice(0, token.from).trimEnd();
  if (!/[{[,:]/.test(before.at(-1) ?? '')) return undefined;
  const { path, isAtPropertyKey } = getLocation(`${before} `, before.length + 1);
  const quoted = token.to > token.from && text[token.from] === '"';
  return {
    quoted,
    typed: text.slice(token.from + Number(quoted), position),
    rest: text.slice(position, token.to),
    role: isAtPropertyKey ? 'key' : 'value',
    path: isAtPropertyKey ? path.slice(0, -1) : path,
    next: text.slice(token.to).trimStart().charAt(0),
  };
}
