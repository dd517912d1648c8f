/** Completion of keys, values, whole tasks and expressions. */

import {
  insertCompletionText,
  snippet,
  startCompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from '@codemirror/autocomplete';

import { isJsonObject, type Schemas } from '../api';
import { cursorAt, type Cursor } from './cursor';
import { expressionTail } from './expressionTail';
import { referenceOptions, tasksAround } from './references';
import { Shape, valueAt, type Schema } from './schema';
import { parseText } from './text';

/** The definitions registered on the server, to complete the fields that name them. */
export interface Registry {
  workflows: string[];
  taskDefs: Schemas['TaskDef'][];
}

const OPEN_EXPRESSION = /(?<!\$)\$\{([^${}]*)$/;
const BLANKS: Record<string, string> = { string: '"${}"', array: '[${}]', object: '{${}}' };

export function complete(context: CompletionContext, schema: Schema, registry: Registry): CompletionResult | null {
  const text = context.state.doc.toString();
  const { tree, value } = parseText(text);
  const cursor = tree && cursorAt(context.state, text, context.pos);
  if (!cursor || !(context.explicit || cursor.quoted || cursor.typed)) return null;
  const root = new Shape(schema, value);

  const typed = cursor.role === 'value' ? OPEN_EXPRESSION.exec(cursor.typed)?.[1] : undefined;
  if (typed !== undefined) {
    const options = referenceOptions(root, cursor.path, typed, registry.taskDefs);
    return offer(
      context,
      typed,
      options.map((option) => inExpression(option, cursor)),
    );
  }
  const options = cursor.role === 'key' ? keyOptions(cursor, root, registry) : valueOptions(cursor, root, registry);
  return offer(context, cursor.typed, options);
}

/** If completion is requested in a word that matches nothing, such as a typo, offers every option by similarity. */
function offer(context: CompletionContext, typed: string, options: Completion[]): CompletionResult {
  const isKnown = options.some((option) => option.label.toLowerCase().includes(typed.toLowerCase()));
  const filter = isKnown || !context.explicit;
  const ranked = filter ? options : options.toSorted((a, b) => similarity(b.label, typed) - similarity(a.label, typed));
  return { from: context.pos - typed.length, options: ranked, filter };
}

/** The share of letters that two words have in common, which a typo hardly changes. */
function similarity(a: string, b: string) {
  const [first, second] = [new Set(a.toLowerCase()), new Set(b.toLowerCase())];
  return [...first].filter((letter) => second.has(letter)).length / new Set([...first, ...second]).size;
}

/** Replaces only the part of the path that the cursor is in, and closes the expression if it is open. */
function inExpression(option: Completion, cursor: Cursor): Completion {
  return {
    ...option,
    apply(view, _, from, to) {
      const { length, isClosed } = expressionTail(cursor.typed, cursor.rest, option.label);
      view.dispatch(insertCompletionText(view.state, option.label + (isClosed ? '' : '}'), from, to + length));
      // Leave the cursor inside the braces, since the path may continue.
      view.dispatch({ selection: { anchor: from + option.label.length } });
    },
  };
}

/** Replaces the whole token with a snippet, and adds a comma if another member follows. */
function replacing(cursor: Cursor, template: string, continues = false): Completion['apply'] {
  const comma = /["{[]/.test(cursor.next) ? ',' : '';
  return (view, completion, from, to) => {
    snippet(template + comma)(view, completion, from - Number(cursor.quoted), to + cursor.rest.length);
    if (continues) startCompletion(view);
  };
}

const literal = (value: unknown) => JSON.stringify(value).replace(/[{}]/g, '\\$&');

function keyOptions(cursor: Cursor, root: Shape, { taskDefs }: Registry): Completion[] {
  const shape = root.at(cursor.path);
  const { own } = tasksAround(root.value, cursor.path);
  const isInput = own && cursor.path.length === own.path.length + 1 && cursor.path.at(-1) === 'inputParameters';
  const declared = isInput ? taskDefs.find((each) => each.name === own.name)?.inputKeys : undefined;
  const present = isJsonObject(shape.value) ? Object.keys(shape.value) : [];
  return [...new Set([...shape.keys, ...(declared ?? [])])]
    .filter((key) => !present.includes(key) && !shape.member(key).get('doNotSuggest'))
    .map((key) => {
      const member = shape.member(key);
      const isText = member.get('x-names') || typeof member.choices[0]?.value === 'string';
      const blank = BLANKS[member.type ?? (member.keys.length ? 'object' : isText ? 'string' : '')] ?? '${}';
      const hasValue = cursor.next === ':';
      const continues = !hasValue && Boolean(isText || member.choices.length);
      return {
        label: key,
        detail: shape.requires(key) ? 'required' : member.type,
        info: member.get('description'),
        boost: Number(shape.requires(key)),
        apply: replacing(cursor, hasValue ? literal(key) : `${literal(key)}: ${blank}`, continues),
      };
    });
}

function namesFor(cursor: Cursor, root: Shape, registry: Registry): string[] {
  const field = typeof cursor.path.at(-1) === 'number' ? cursor.path.slice(0, -1) : cursor.path;
  const { steps, own } = tasksAround(root.value, cursor.path);
  switch (root.at(field).get('x-names')) {
    case 'workflow':
      return registry.workflows;
    case 'task':
      return registry.taskDefs.flatMap((each) => each.name ?? []);
    case 'reference':
      return steps.filter((step) => step !== own).map((step) => step.ref);
    case 'input':
      return Object.keys((own && valueAt(root.value, [...own.path, 'inputParameters'])) ?? {});
    default:
      return [];
  }
}

function valueOptions(cursor: Cursor, root: Shape, registry: Registry): Completion[] {
  const shape = root.at(cursor.path);
  const names = shape.type === 'array' ? [] : namesFor(cursor, root, registry);
  const values = [...shape.choices, ...names.map((value) => ({ value, description: undefined }))];
  const snippets = typeof cursor.path.at(-1) === 'number' ? (shape.get('defaultSnippets') ?? []) : [];
  return [
    ...values.map(({ value, description }) => ({
      label: String(value),
      info: description,
      apply: replacing(cursor, literal(value)),
    })),
    ...snippets.map(({ label, description, body }) => ({
      label,
      detail: 'new task',
      info: description,
      apply: replacing(cursor, JSON.stringify(body, null, '\t')),
    })),
  ];
}
