/** The fields that a schema gives for what has been entered. The value that is sent is made of these fields alone. */

import { parseJson, stringifyJson, type JsonObject } from '../api';
import { entryGiving, entryOf, hasContent, read, type Control, type Entry, type Reading } from './entries';
import { choicesOf, listOf, objectOf, propertiesOf, resolve, textOf, typeOf, typesOf } from './schema';

export interface FormSource {
  schema?: JsonObject;
  /** Members that get a field even if the schema does not name them. */
  names?: string[];
  /** The JSON that the server uses for a member that is left out. */
  fallbacks?: Map<string, string>;
  /** The JSON of members that the person has chosen elsewhere, and cannot change here. */
  fixed?: Map<string, string>;
}

export interface Field extends Reading {
  path: string[];
  label: string;
  description?: string;
  required: boolean;
  entry: Entry;
  /** A field has a control, or else it is an object or a list of `children`. */
  control?: Control;
  isList?: boolean;
  children: Field[];
  isLong?: boolean;
  format?: string;
  fallback?: string;
  isFixed?: boolean;
}

interface Place {
  path: string[];
  label: string;
  required: boolean;
  takesDefault: boolean;
  fallback?: string;
}

// Anything larger is edited as JSON. The first two also end a recursive schema.
const MAX_DEPTH = 5;
const MAX_FIELDS = 1000;
const MAX_ITEMS = 50;
/** A field that a condition shows can itself be the subject of a condition. */
const MAX_PASSES = 5;
const LONG_TEXT = 200;

function controlOf(schema: JsonObject, types: unknown[]): Control {
  const choices = choicesOf(schema);
  // The server hides a masked value in a form, so the list cannot be offered.
  if (choices && !choices.some(({ json }) => json === '"***"')) {
    return { kind: 'choice', types, choices: [...new Map(choices.map((each) => [each.json, each])).values()] };
  }
  const real = types.filter((type) => type !== 'null');
  if (!real.length) return { kind: 'any', types };
  if (real.includes('string')) return { kind: 'text', types };
  return { kind: real.every((type) => type === 'number' || type === 'integer') ? 'number' : 'json', types };
}

export function fieldsOf({ schema: root = {}, names = [], fallbacks, fixed }: FormSource, entered: Entry): Field {
  let count = 0;

  function build(given: unknown, typed: Entry | undefined, place: Place): Field {
    count += 1;
    const schema = resolve(given, root);
    const { path, required, fallback } = place;
    const hasDefault = place.takesDefault && fallback === undefined && schema.default != null;
    const entry = typed ?? (hasDefault ? entryOf(stringifyJson(schema.default)) : {});
    const label = textOf(schema.title) ?? place.label;
    const field = { path, label, description: textOf(schema.description), required, fallback, entry, children: [] };

    const example = fallback === undefined ? schema.default : parseJson(fallback);
    const declared = typesOf(schema);
    const types = declared.length || example == null ? declared : [typeOf(example)];
    const only = types.filter((type) => type !== 'null').join();
    const mayNest = path.length < MAX_DEPTH && count < MAX_FIELDS && !entry.text && !entry.isJson && !fallback;
    const suits = (part: unknown) => mayNest && !choicesOf(schema) && (!entry.source || part);
    if (only === 'object' && propertiesOf(schema).size && suits(entry.members)) return buildObject(given, field);
    const hasItemSchema = Object.keys(objectOf(schema.items)).length > 0 && !schema.prefixItems;
    if (only === 'array' && hasItemSchema && suits(entry.items) && (entry.items?.length ?? 0) <= MAX_ITEMS) {
      return buildList(schema.items, field);
    }

    const own = controlOf(schema, types);
    const shown = entry.source ? { ...entryGiving(own, entry.source), isGiven: entry.isGiven } : entry;
    const control: Control = shown.isJson ? { kind: 'json', types } : own;
    return {
      ...field,
      ...read(control, shown),
      control,
      entry: shown,
      isLong: Number(schema.maxLength) > LONG_TEXT,
      format: textOf(schema.format),
    };
  }

  function buildList(items: unknown, field: Field): Field {
    const children = (field.entry.items ?? []).map((item, index) => {
      const label = `${field.label} ${index + 1}`;
      const place = { path: [...field.path, String(index)], label, required: true, takesDefault: true };
      const child = { ...build(items, item, place), label };
      return child.json || child.problem || !child.control
        ? child
        : { ...child, problem: 'Fill this in, or remove it.' };
    });
    const isPresent = field.required || hasContent(field.entry);
    const json = isPresent ? `[${children.flatMap((child) => child.json ?? []).join(',')}]` : undefined;
    return { ...field, isList: true, children, json };
  }

  function buildObject(given: unknown, field: Field): Field {
    const { entry } = field;
    const isRoot = !field.path.length;
    const isPresent = field.required || hasContent(entry);
    const others = [...(entry.members ?? [])].filter(([, member]) => member.isGiven).map(([key]) => key);
    const defaults = isRoot ? Object.fromEntries([...(fallbacks ?? [])].map(([k, json]) => [k, parseJson(json)])) : {};
    const countBefore = count;
    let [children, json, applied] = [[] as Field[], '{}', ''];
    for (let pass = 0; pass < MAX_PASSES; pass++) {
      const schema = resolve(given, root, { ...defaults, ...objectOf(parseJson(json)) });
      const [properties, required] = [propertiesOf(schema), listOf(schema.required).map(String)];
      if (applied === (applied = stringifyJson([[...properties], required]))) break;
      count = countBefore;
      const extra = isRoot ? [...(fallbacks?.keys() ?? []), ...(fixed?.keys() ?? [])] : [];
      const keys = new Set([...(isRoot ? names : []), ...properties.keys(), ...required, ...extra, ...others]);
      children = [...keys].map((key) => {
        const [fallback, chosen] = isRoot ? [fallbacks?.get(key), fixed?.get(key)] : [];
        const child = build(properties.get(key), chosen ? entryOf(chosen) : entry.members?.get(key), {
          path: [...field.path, key],
          label: key || '""',
          required: isPresent && required.includes(key) && fallback === undefined,
          takesDefault: isPresent && !entry.isGiven,
          fallback,
        });
        return chosen ? { ...child, isFixed: true } : child;
      });
      const members = children.filter((child) => child.json);
      json = `{${members.map((child) => `${JSON.stringify(child.path.at(-1))}:${child.json}`).join(',')}}`;
    }
    return { ...field, children, json: isPresent ? json : undefined };
  }

  return buildObject(root, { path: [], label: '', required: true, entry: entered, children: [] });
}

export const allFields = (field: Field): Field[] => [field, ...field.children.flatMap(allFields)];

/** The innermost field on a path. */
export function fieldAt(field: Field, path: string[]): Field {
  const child = field.children.find((each) => each.path.at(-1) === path[field.path.length]);
  return child ? fieldAt(child, path) : field;
}
