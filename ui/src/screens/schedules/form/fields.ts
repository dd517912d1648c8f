/**
 * Converts between a schedule's JSON and the form's fields. Only edited fields are written, and the rest of the text is
 * left as it is, so that what the form does not show keeps its digits and its order.
 */

import { findNodeAtLocation, parseTree, type Node } from 'jsonc-parser';

import { parseJson, readJsonObject, stringifyJson, type Schemas } from '../../../api';
import { formatJson, membersOf, sourceOf } from '../../../editor/text';
import { fromLocal, toLocal } from '../zones';

export type Timing = Schemas['ScheduleTiming'];

export interface Fields {
  name: string;
  description: string;
  workflow: string;
  version: string;
  input: string;
  timings: Timing[];
  overlapPolicy: string;
  catchesUp: boolean;
  /** Local times in the zone of the first timing. */
  start: string;
  end: string;
}

export type Edits = Partial<Fields>;

// The server sets these at every save.
const SET_BY_SERVER = { createTime: null, updatedTime: null, nextRunTime: null };
// The year 9999 is the last that a date field holds.
const LAST_TIME_MS = Date.UTC(9999, 11, 30);

export const zoneOf = (timings: Timing[]) => timings[0]?.zoneId.trim() || 'UTC';

const treeOf = (text: string) => parseTree(text) as Node;

function sourceAt(text: string, ...path: string[]) {
  const node = findNodeAtLocation(treeOf(text), path);
  return node ? formatJson(text, node) : undefined;
}

/** Sets members of an object to JSON texts. Null removes a member, and undefined leaves it. */
function withMembers(text: string, changes: Record<string, string | null | undefined>) {
  const members = new Map(membersOf(treeOf(text)).map(({ key, node }) => [key, sourceOf(text, node)]));
  for (const [key, source] of Object.entries(changes)) {
    if (source === null) members.delete(key);
    else if (source !== undefined) members.set(key, source);
  }
  const changed = `{${[...members].map(([key, source]) => `${stringifyJson(key)}:${source}`).join()}}`;
  return formatJson(changed, treeOf(changed));
}

export const editableText = (stored: string) => withMembers(stored, SET_BY_SERVER);

export const hasOwnDefinition = (text: string) =>
  Boolean(sourceAt(text, 'startWorkflowRequest', 'workflowDef')?.startsWith('{'));

export function fieldsOf(text: string, edits: Edits): Fields {
  const schedule = parseJson(text) as Schemas['WorkflowSchedule'];
  const { name, version, workflowDef } = schedule.startWorkflowRequest ?? {};
  const timings = (schedule.cronSchedules?.length ? schedule.cronSchedules : [schedule]).map((each) => ({
    cronExpression: each.cronExpression ?? '',
    zoneId: each.zoneId ?? 'UTC',
  }));
  const local = (ms?: number | null) =>
    ms == null ? '' : toLocal(Math.min(Math.max(Number(ms), 0), LAST_TIME_MS), zoneOf(edits.timings ?? timings));
  const input = sourceAt(text, 'startWorkflowRequest', 'input');
  return {
    name: schedule.name ?? '',
    description: schedule.description ?? '',
    workflow: name || workflowDef?.name || '',
    version: version ? String(version) : '',
    input: input?.startsWith('{') ? input : '{}',
    timings,
    overlapPolicy: schedule.overlapPolicy ?? 'allow',
    catchesUp: Boolean(schedule.runCatchupScheduleInstances),
    start: local(schedule.scheduleStartTime),
    end: local(schedule.scheduleEndTime),
    ...edits,
  };
}

/** What keeps a field from being written as JSON. The server checks the rest. */
export const problemsOf = ({ input, version }: Fields) => ({
  input: readJsonObject(input).problem,
  version: /^([1-9]\d{0,8})?$/.test(version.trim()) ? undefined : 'Give a whole number, or nothing for the latest.',
});

export function textOf(base: string, edits: Edits): string {
  const fields = fieldsOf(base, edits);
  const problems = problemsOf(fields);
  const edited = (field: keyof Fields, value: unknown) =>
    field in edits ? (value === '' || value === null ? null : stringifyJson(value)) : undefined;
  const instant = (local: string, repeated: 'first' | 'last') =>
    local && fromLocal(local, zoneOf(fields.timings), repeated);
  const timings = fields.timings.map((each) => ({
    cronExpression: each.cronExpression.trim(),
    zoneId: each.zoneId.trim() || 'UTC',
  }));
  const only = timings.length === 1 ? timings[0] : undefined;
  return withMembers(base, {
    name: edited('name', fields.name.trim()),
    description: edited('description', fields.description),
    cronExpression: edited('timings', only?.cronExpression ?? null),
    zoneId: edited('timings', only?.zoneId ?? 'UTC'),
    cronSchedules: edited('timings', only ? [] : timings),
    overlapPolicy: edited('overlapPolicy', fields.overlapPolicy),
    runCatchupScheduleInstances: edited('catchesUp', fields.catchesUp),
    scheduleStartTime: edited('start', instant(fields.start, 'first')),
    scheduleEndTime: edited('end', instant(fields.end, 'last')),
    startWorkflowRequest: withMembers(sourceAt(base, 'startWorkflowRequest') ?? '{}', {
      name: edited('workflow', fields.workflow.trim()),
      version: problems.version ? undefined : edited('version', Number(fields.version) || null),
      input: edits.input === undefined || problems.input ? undefined : edits.input.trim() || '{}',
    }),
  });
}
