import { useMemo, useState } from 'react';

import { parseJson, readJsonObject, stringifyJson, type JsonObject } from '../api';
import { formatJson, parseText } from '../editor/text';
import { entryOf, type Entry } from './entries';
import { allFields, fieldAt, fieldsOf, type FormSource } from './fields';
import { violationsOf, type Violation } from './validation';

/** The value as the server will check it. */
export function withFallbacks(value: JsonObject, { fallbacks = new Map() }: FormSource): JsonObject {
  const used = [...fallbacks].filter(([key]) => !Object.hasOwn(value, key) || value[key] === null);
  return { ...value, ...Object.fromEntries(used.map(([key, json]) => [key, parseJson(json)])) };
}

function violationsIn(value: JsonObject, source: FormSource): Violation[] {
  const changed = [...(source.fixed ?? [])].filter(([key, json]) => stringifyJson(value[key]) !== json);
  return [
    ...changed.map(([key, json]) => ({ path: [key], message: `This must stay ${json} here.` })),
    ...violationsOf(source.schema ?? {}, withFallbacks(value, source)),
  ];
}

/** The state of a `<SchemaForm>`, which edits one JSON object. Keep `source` the same object between renders. */
export function useSchemaForm(source: FormSource) {
  const [entry, setEntry] = useState<Entry>({});
  /** The value while it is edited as JSON. */
  const [text, setText] = useState<string>();
  const [showsMissing, setShowsMissing] = useState(false);
  const [isEdited, setEdited] = useState(false);
  const root = useMemo(() => fieldsOf(source, entry), [source, entry]);
  const json = (text ?? root.json)?.trim() || '{}';
  const { syntaxProblem, found } = useMemo(() => {
    const { value, problem } = readJsonObject(json);
    return { syntaxProblem: problem, found: value ? violationsIn(value, source) : [] };
  }, [json, source]);

  // An empty field is marked only once the person has emptied it, or has tried to submit, which the browser prevents.
  const violations = useMemo(
    () =>
      found.filter(({ path, isMissing }) => {
        const field = fieldAt(root, path);
        const isUntouched = field.control && field.required && field.entry.text === undefined;
        return text !== undefined || showsMissing || !(isMissing && isUntouched);
      }),
    [found, root, text, showsMissing],
  );
  const isUnreadable = text === undefined ? allFields(root).some((field) => field.problem) : Boolean(syntaxProblem);

  return {
    /** The value to send, as JSON text. */
    json,
    /** Something that was typed is no value at all, so `json` lacks it. */
    isUnreadable,
    violations,
    canSubmit: !isUnreadable && !violations.length,
    isEdited,
    root,
    text,
    syntaxProblem,
    setEntry(next: Entry) {
      setEntry(next);
      setEdited(true);
    },
    setText(next: string) {
      setText(next);
      setEdited(true);
    },
    markMissing: () => setShowsMissing(true),
    showAs(view: string) {
      const { tree } = parseText(json);
      if (view === 'Form') setEntry(entryOf(json));
      setText(view === 'Form' || !tree ? undefined : formatJson(json, tree));
    },
  };
}

export type FormState = ReturnType<typeof useSchemaForm>;
