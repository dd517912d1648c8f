const OF_TASK = /^Task \S+ failed with status: \w+ and reason: '(.*)'$/s;
const OF_CHILD = /^Sub workflow .+?\/[0-9a-f-]{36} failure reason: (.*)$/s;

/** Strips the ids that each task and sub-workflow puts before a reason. In one line they would crowd out the cause. */
export function causeIn(reason: string): string {
  const inner = (OF_TASK.exec(reason) ?? OF_CHILD.exec(reason))?.[1];
  if (inner === undefined) return reason;
  return inner === 'null' ? 'No reason was given.' : causeIn(inner);
}
