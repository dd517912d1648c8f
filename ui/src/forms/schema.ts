/** Reads a JSON Schema for drawing. react-jsonschema-form resolves its references, `allOf` and conditions. */

import { ADDITIONAL_PROPERTY_FLAG, retrieveSchema, type RJSFSchema, type ValidatorType } from '@rjsf/utils';

import { ExactNumber, isJsonObject, stringifyJson, type JsonObject } from '../api';
import { violationsOf } from './validation';

export interface Choice {
  json: string;
  label: string;
}

export const objectOf = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const textOf = (value: unknown) => (typeof value === 'string' && value ? value : undefined);

const validator: ValidatorType = {
  isValid: (schema, value, { $defs, definitions, $schema }) =>
    !violationsOf({ $defs, definitions, $schema, allOf: [schema] }, value ?? {}).length,
  validateFormData: () => ({ errors: [], errorSchema: {} }),
  rawValidation: () => ({}),
};

function retrieve(schema: JsonObject, root: JsonObject, value: unknown): JsonObject {
  try {
    return retrieveSchema(validator, schema as RJSFSchema, root as RJSFSchema, value);
  } catch {
    // A reference to another document is never fetched, so nothing more is known about such a value.
    return schema;
  }
}

const alternativesOf = (schema: JsonObject) => [...listOf(schema.anyOf), ...listOf(schema.oneOf)].map(objectOf);

/** The schema as it applies to `value`. Its alternatives are resolved too, and a sole one beside null is merged in. */
export function resolve(given: unknown, root: JsonObject, value?: unknown): JsonObject {
  let schema = retrieve(objectOf(given), root, value);
  if (schema.dependentRequired || schema.dependentSchemas) {
    const dependencies = { ...objectOf(schema.dependentRequired), ...objectOf(schema.dependentSchemas) };
    schema = retrieve({ ...schema, dependencies }, root, value);
  }
  const anyOf = alternativesOf(schema).map((each) => retrieve(each, root, value));
  if (!anyOf.length) return schema;
  const [only, ...others] = anyOf.filter((each) => each.type !== 'null');
  return { ...(others.length ? {} : only), ...schema, anyOf, oneOf: undefined };
}

export function typeOf(value: unknown): string {
  if (value === null) return 'null';
  if (value instanceof ExactNumber) return 'number';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** Empty if the schema allows any type. */
export function typesOf(schema: JsonObject): unknown[] {
  if (schema.type) return [schema.type].flat();
  if (schema.properties) return ['object'];
  const each = alternativesOf(schema).map(typesOf);
  return each.every((types) => types.length) ? [...new Set(each.flat())] : [];
}

/** The properties of an object, including those of each of its alternatives. */
export function propertiesOf(schema: JsonObject): Map<string, unknown> {
  const named = (holder: JsonObject) =>
    Object.entries(objectOf(holder.properties)).filter(([, each]) => !(ADDITIONAL_PROPERTY_FLAG in objectOf(each)));
  const properties = new Map<string, unknown>(named(schema));
  const offered = new Map<string, unknown[]>();
  for (const [key, each] of alternativesOf(schema).flatMap(named))
    offered.set(key, [...(offered.get(key) ?? []), each]);
  for (const [key, anyOf] of offered) if (!properties.has(key)) properties.set(key, { anyOf });
  return properties;
}

function choiceOf(value: unknown, title?: unknown): Choice {
  const json = stringifyJson(value);
  const label = typeof value === 'boolean' ? (value ? 'Yes' : 'No') : (textOf(value) ?? json);
  return { json, label: textOf(title) ?? label };
}

/** The values that the schema allows, if it lists them. */
export function choicesOf(schema: JsonObject): Choice[] | undefined {
  if ('const' in schema) return [choiceOf(schema.const)];
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => choiceOf(value));
  const listed = alternativesOf(schema).map((each) =>
    'const' in each ? [choiceOf(each.const, each.title)] : each.type === 'null' ? [] : choicesOf(each),
  );
  if (listed.length && listed.every((each) => each !== undefined)) return listed.flat();
  const types = typesOf(schema);
  if (!types.includes('boolean') || types.some((type) => type !== 'boolean' && type !== 'null')) return undefined;
  return [true, false, ...(types.includes('null') ? [null] : [])].map((value) => choiceOf(value));
}
