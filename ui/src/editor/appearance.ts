/** How JSON looks in every editor. The colours are the console's variables, so they follow its theme. */

import { json } from '@codemirror/lang-json';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import {
  Decoration,
  EditorView,
  highlightSpecialChars,
  lineNumbers,
  MatchDecorator,
  ViewPlugin,
} from '@codemirror/view';
import { tags } from '@lezer/highlight';

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: 'var(--mantine-color-text)' },
  { tag: tags.string, color: 'var(--tone-good)' },
  { tag: tags.number, color: 'var(--tone-busy)' },
  { tag: [tags.bool, tags.null], color: 'var(--tone-warn)' },
  { tag: tags.punctuation, color: 'var(--mantine-color-dimmed)' },
]);

const expressions = new MatchDecorator({
  regexp: /(?<!\$)\$\{[^"}]*\}/g,
  decoration: Decoration.mark({ class: 'cm-expression' }),
});

const markExpressions = ViewPlugin.define(
  (view) => ({
    marks: expressions.createDeco(view),
    update(update) {
      this.marks = expressions.updateDeco(update, this.marks);
    },
  }),
  { decorations: (plugin) => plugin.marks },
);

const TEXT = 'var(--mantine-color-text)';
const DIMMED = 'var(--mantine-color-dimmed)';
const LINE = '1px solid var(--line)';
const tint = (tone: string, percent: number) => `color-mix(in srgb, var(--tone-${tone}) ${percent}%, transparent)`;
const underline = (tone: string) => ({
  backgroundImage: 'none',
  textDecoration: `underline wavy var(--tone-${tone})`,
  textDecorationSkipInk: 'none',
  textUnderlineOffset: '3px',
});

const theme = EditorView.theme({
  '&': { height: '100%', maxHeight: 'inherit', color: TEXT, backgroundColor: 'var(--surface)', fontSize: '12.5px' },
  '&.cm-focused': { outline: 'none' },
  '.cm-scroller': { fontFamily: 'var(--mantine-font-family-monospace)', lineHeight: '1.55', overflow: 'auto' },
  '.cm-content': { caretColor: TEXT },
  '.cm-gutters': { color: DIMMED, backgroundColor: 'var(--surface)', border: 'none' },
  '.cm-lineNumbers .cm-gutterElement': { minWidth: '32px' },
  '.cm-activeLine, .cm-activeLineGutter': { backgroundColor: tint('busy', 7) },
  '.cm-expression, .cm-expression *': { color: 'var(--tone-wait)' },
  '&.cm-focused .cm-matchingBracket, .cm-snippetField': { backgroundColor: tint('busy', 18) },
  '.cm-searchMatch': { backgroundColor: tint('warn', 22) },
  '.cm-foldPlaceholder': { color: DIMMED, backgroundColor: 'var(--surface-sunken)', border: LINE },

  '.cm-lintRange-error': underline('bad'),
  '.cm-lintRange-warning': underline('warn'),
  '.cm-lint-marker': { content: 'normal', width: '8px', height: '8px', margin: '3px', borderRadius: '50%' },
  '.cm-lint-marker-error': { backgroundColor: 'var(--tone-bad)' },
  '.cm-lint-marker-warning': { border: '2px solid var(--tone-warn)' },

  '.cm-tooltip': {
    color: TEXT,
    backgroundColor: 'var(--surface)',
    border: LINE,
    borderRadius: '6px',
    boxShadow: 'var(--mantine-shadow-md)',
  },
  '.cm-help, .cm-diagnostic, .cm-tooltip.cm-completionInfo': { maxWidth: '380px', padding: '6px 10px' },
  '.cm-help-facts': { color: DIMMED, marginTop: '2px' },
  '.cm-tooltip.cm-tooltip-autocomplete > ul': { fontFamily: 'var(--mantine-font-family-monospace)', maxHeight: '18em' },
  '.cm-tooltip.cm-tooltip-autocomplete > ul > li': { padding: '3px 10px' },
  '.cm-tooltip-autocomplete ul li[aria-selected]': { color: TEXT, background: 'var(--tone-busy-soft)' },
  '.cm-completionDetail': { color: DIMMED, fontStyle: 'normal', marginLeft: '1.5em' },
  '.cm-completionMatchedText': { fontWeight: '700', textDecoration: 'none' },

  '.cm-panels': { color: TEXT, backgroundColor: 'var(--surface-sunken)', zIndex: '1' },
  '.cm-panels.cm-panels-top': { borderBottom: LINE },
  '.cm-textfield, .cm-button': { color: TEXT, background: 'var(--surface)', border: LINE, borderRadius: '4px' },
  '.cm-textfield, .cm-button, .cm-panel.cm-search label': { fontSize: '12px' },
  '.cm-panel.cm-search [name=close]': { color: TEXT },

  // Green strings would read as additions.
  '&.cm-merge-a .cm-line span, &.cm-merge-b .cm-line span': { color: TEXT },
  '&.cm-merge-a .cm-changedLine': { backgroundColor: 'var(--tone-bad-soft)' },
  '&.cm-merge-b .cm-changedLine': { backgroundColor: 'var(--tone-good-soft)' },
  '&.cm-editor.cm-merge-a .cm-changedText': { background: tint('bad', 20) },
  '&.cm-editor.cm-merge-b .cm-changedText': { background: tint('good', 20) },
  '&.cm-editor .cm-deletedChunk': { backgroundColor: 'var(--tone-bad-soft)' },
  '&.cm-editor .cm-deletedChunk span': { color: TEXT },
  '&.cm-editor .cm-deletedChunk .cm-deletedText': { background: tint('bad', 20) },
  '.cm-collapsedLines': { color: DIMMED, background: 'var(--surface-sunken)', padding: '3px 10px' },
  '.cm-collapsedLines::before, .cm-collapsedLines::after': { content: '"…"' },
});

export const jsonAppearance = (label: string) => [
  json(),
  syntaxHighlighting(colours),
  markExpressions,
  highlightSpecialChars(),
  lineNumbers(),
  theme,
  EditorView.lineWrapping,
  // The explicit tab stop also lets the keyboard scroll text that cannot be edited.
  EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
];
