/** Which text after the cursor belongs to the part of a `${...}` path that is being completed. */

const NAME = String.raw`[\p{L}\p{N}_*-]`;
const BRACKETS = String.raw`\[[^\]]*\]`;
const REST_OF_NAME = new RegExp(`^${NAME}*`, 'u');
const REST_OF_BRACKETS = /^[^\]{}]*\]/;
const STEP = new RegExp(String.raw`^(?:\.${NAME}+|${BRACKETS})`, 'u');
const REST_OF_PATH = new RegExp(String.raw`^(?:${NAME}|[.()]|${BRACKETS})*\}`, 'u');

const count = (text: string, character: string) => text.split(character).length - 1;

/**
 * `before` and `after` are the string's text on each side of the cursor, and `label` is the chosen path. Returns how
 * much of `after` the label replaces, and whether the expression has its closing brace.
 */
export function expressionTail(before: string, after: string, label: string) {
  const typed = before.slice(before.lastIndexOf('${'));
  const isInBrackets = count(typed, '[') > count(typed, ']');
  let length = ((isInBrackets ? REST_OF_BRACKETS : REST_OF_NAME).exec(after)?.[0] ?? '').length;
  // In `{id: ${order}`, the only closing brace is the outer one's.
  const hasEnoughBraces = count(before + after, '}') >= count(before + after, '{');
  if (!hasEnoughBraces || !REST_OF_PATH.test(after.slice(length))) return { length: 0, isClosed: false };

  // The label may end with the steps that follow the cursor. They must not be there twice.
  const rest = after.slice(length);
  const start = length;
  for (let steps = '', step; (step = STEP.exec(rest.slice(steps.length))?.[0]);) {
    steps += step;
    if (label.endsWith(steps)) length = start + steps.length;
  }
  return { length, isClosed: true };
}
