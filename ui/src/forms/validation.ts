/**
 * Checks a value against a JSON Schema, without eval and without fetching anything. A rule that the browser would apply
 * differently from the server is left to the server.
 */

import { dereference, validate, type OutputUnit, type Schema, type SchemaDraft } from '@cfworker/json-schema';

import { ExactNumber, isJsonObject, stringifyJson, type JsonObject } from '../api';
import { describeRule } from './wording';

export interface Violation {
  path: string[];
  message: string;
  isMissing?: boolean;
}

/** These only say that a rule inside them is broken. */
const WRAPPERS = /^(\$ref|\$recursiveRef|allOf|if|dependentSchemas|(\w+P|p)roperties|(\w+I|i)tems)$/;
const COUNTS = /^(min|max|unique)/;
const NEEDS_EVERY_DIGIT = ['exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'uniqueItems'];
const MASKED = '"***"';

const originals = new WeakMap<object, JsonObject>();

/** A copy whose numbers are ordinary ones. It is only checked, and never shown or sent. */
function rounded(value: unknown): unknown {
  if (value instanceof ExactNumber) return value.valueOf();
  if (Array.isArray(value)) return value.map(rounded);
  if (!isJsonObject(value)) return value;
  const copy = Object.fromEntries(Object.entries(value).map(([key, member]) => [key, rounded(member)]));
  originals.set(copy, value);
  return copy;
}

/** The server's RE2 has syntax of its own, and runs a repeated group in linear time, where a browser may hang. */
function isSafePattern(pattern: string) {
  try {
    return !/\)[*+{]/.test(new RegExp(pattern, 'u').source);
  } catch {
    return false;
  }
}

function draftOf({ $schema }: JsonObject): SchemaDraft {
  if (/draft-04/.test(String($schema))) return '4';
  return /draft-0[67]/.test(String($schema)) ? '7' : '2020-12';
}

const keysOf = (pointer: string) =>
  pointer
    .split('/')
    .slice(1)
    .map((key) => decodeURIComponent(key).replaceAll('~1', '/').replaceAll('~0', '~'));

const memberAt = (value: unknown, key: string) => (value as JsonObject | undefined)?.[key];

const isInside = (inner: OutputUnit, outer: OutputUnit) =>
  inner.keywordLocation.startsWith(`${outer.keywordLocation}/`) &&
  `${inner.instanceLocation}/`.startsWith(`${outer.instanceLocation}/`);

/** Of a rule with alternatives, keeps the errors of the one that was evidently meant, or else only the rule's own. */
function withoutAlternatives(errors: OutputUnit[]) {
  const dropped = new Set<OutputUnit>();
  for (const outer of errors.filter(({ keyword }) => /^(anyOf|oneOf|contains|propertyNames)$/.test(keyword))) {
    const inner = errors.filter((each) => isInside(each, outer));
    const branchOf = (each: OutputUnit) => each.keywordLocation.slice(outer.keywordLocation.length).split('/')[1];
    const unlike = inner.filter(({ keyword }) => keyword === 'type' || keyword === 'const').map(branchOf);
    const meant = inner.filter((each) => !unlike.includes(branchOf(each)));
    const isClear = outer.keyword.endsWith('Of') && new Set(meant.map(branchOf)).size === 1;
    for (const each of [outer, ...inner]) if (isClear ? !meant.includes(each) : each !== outer) dropped.add(each);
  }
  return errors.filter((each) => !dropped.has(each));
}

function check(given: JsonObject, value: unknown): Violation[] {
  const schema = rounded(given) as Schema;
  const lookup = dereference(schema);
  let isPartial = false;
  for (const part of Object.values(lookup).filter((each) => typeof each === 'object')) {
    delete part.format;
    const unknown = ['enum', 'const'].filter((keyword) => stringifyJson(part[keyword]).includes(MASKED));
    if (typeof part.pattern === 'string' && !isSafePattern(part.pattern)) unknown.push('pattern');
    for (const keyword of unknown) isPartial = Reflect.deleteProperty(part, keyword);
  }
  const follow = (part: unknown, key: string) =>
    key === '$ref' ? lookup[(part as Schema).__absolute_ref__ ?? ''] : memberAt(part, key);

  const { errors } = validate(rounded(value), schema, draftOf(given), lookup, false);
  return withoutAlternatives(errors).flatMap(({ keyword, keywordLocation, instanceLocation, error }): Violation[] => {
    const path = keysOf(instanceLocation);
    if (WRAPPERS.test(keyword) && !COUNTS.test(keyword)) return [];
    if (isPartial && /\/(not|oneOf|then|else)\b/.test(keywordLocation)) return [];
    if (NEEDS_EVERY_DIGIT.includes(keyword) && /[\d.]{16}/.test(stringifyJson(path.reduce(memberAt, value)))) return [];
    if (/^(required|dependentRequired|dependencies)$/.test(keyword)) {
      const name = /does not have (?:required property )?"(.*)"\.$/s.exec(error)?.[1];
      return name === undefined ? [] : [{ path: [...path, name], message: 'This is required.', isMissing: true }];
    }
    const holder = keysOf(keywordLocation).slice(0, -1).reduce(follow, schema);
    return [{ path, message: describeRule(keyword, originals.get(holder as object) ?? {}) }];
  });
}

/** Empty too if the schema cannot be used here, as with a `$ref` to another document. The server then says why. */
export function violationsOf(schema: JsonObject, value: unknown): Violation[] {
  try {
    return check(schema, value);
  } catch {
    return [];
  }
}
