/** What a form says of a value that breaks a rule of its schema. */

import { stringifyJson, type JsonObject } from '../api';

const TYPES = new Map([
  ['string', 'text'],
  ['integer', 'a whole number'],
  ['number', 'a number'],
  ['boolean', 'true or false'],
  ['array', 'a list'],
  ['object', 'an object'],
]);

/** {} stands for the rule's argument, and (s) for a plural ending. */
const RULES = new Map([
  ['const', 'This must be {}.'],
  ['enum', 'This must be one of {}.'],
  ['minimum', 'This must be at least {}.'],
  ['maximum', 'This must be at most {}.'],
  ['exclusiveMinimum', 'This must be more than {}.'],
  ['exclusiveMaximum', 'This must be less than {}.'],
  ['multipleOf', 'This must be a multiple of {}.'],
  ['minLength', 'This must have at least {} character(s).'],
  ['maxLength', 'This must have at most {} character(s).'],
  ['pattern', 'This must match the pattern {}.'],
  ['minItems', 'This must have at least {} item(s).'],
  ['maxItems', 'This must have at most {} item(s).'],
  ['minProperties', 'This must have at least {} member(s).'],
  ['maxProperties', 'This must have at most {} member(s).'],
  ['uniqueItems', 'This must not have the same item twice.'],
  ['anyOf', 'This fits none of the allowed alternatives.'],
  ['oneOf', 'This must fit exactly one of the allowed alternatives.'],
  ['false', 'This is not allowed here.'],
  ['not', 'This value is not allowed.'],
]);

const MAX_QUOTED = 200;

export const mustBe = (types: unknown[]) =>
  `This must be ${types.map((type) => TYPES.get(String(type)) ?? type).join(' or ')}.`;

export function describeRule(keyword: string, schema: JsonObject): string {
  const argument = schema[keyword];
  if (keyword === 'type') return mustBe([argument].flat());
  // In draft 4, a flag beside a bound makes it exclusive.
  const exclusive = `exclusiveM${keyword.slice(1)}`;
  const wording = RULES.get(schema[exclusive] === true ? exclusive : keyword) ?? `This breaks the rule ${keyword}.`;
  const values = keyword === 'enum' && Array.isArray(argument) ? argument : [argument];
  const quoted = keyword === 'pattern' ? String(argument) : values.map((each) => stringifyJson(each)).join(', ');
  return wording
    .replace('(s)', quoted === '1' ? '' : 's')
    .replace('{}', () => (quoted.length > MAX_QUOTED ? `${quoted.slice(0, MAX_QUOTED)}…` : quoted));
}

/** Such as `items[2].amount`. */
export const describePath = (path: string[]) =>
  path.map((key, index) => (index && /^\d+$/.test(key) ? `[${key}]` : index ? `.${key}` : key)).join('');
