/** The tree of a definition, read from anything: the editor passes in whatever has been typed so far. */

export type Path = (string | number)[];

export interface Branch {
  /** A case's value, or "try", "catch" or "finally". A fork's branches, a loop's body and a default case have none. */
  label?: string;
  steps: Step[];
}

export interface Step {
  ref: string;
  name: string;
  type: string;
  optional: boolean;
  asyncComplete: boolean;
  path: Path;
  branches: Branch[];
}

// Past this, a task is drawn without what is nested in it.
const MAX_DEPTH = 50;

type Fields = Record<string, unknown>;

const fields = (value: unknown): Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Fields) : {};
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const text = (value: unknown): string => (typeof value === 'string' ? value : '');

export const isSwitch = (type: string) => type === 'SWITCH' || type === 'DECISION';

export function stepsOf(definition: unknown): Step[] {
  return readList(fields(definition).tasks, ['tasks'], 0);
}

function readList(value: unknown, path: Path, depth: number): Step[] {
  return list(value).map((each, index) => {
    const task = fields(each);
    const type = text(task.type) || 'SIMPLE';
    const here = [...path, index];
    return {
      ref: text(task.taskReferenceName),
      name: (type === 'SUB_WORKFLOW' && text(fields(task.subWorkflowParam).name)) || text(task.name),
      type,
      optional: task.optional === true,
      asyncComplete: task.asyncComplete === true,
      path: here,
      branches: depth < MAX_DEPTH ? readBranches(task, type, here, depth + 1) : [],
    };
  });
}

function readBranches(task: Fields, type: string, path: Path, depth: number): Branch[] {
  const under = (key: string) => readList(task[key], [...path, key], depth);
  if (isSwitch(type)) {
    const cases = Object.entries(fields(task.decisionCases)).map(([label, tasks]) => ({
      label,
      steps: readList(tasks, [...path, 'decisionCases', label], depth),
    }));
    return [...cases, { steps: under('defaultCase') }];
  }
  switch (type) {
    case 'FORK_JOIN':
      return list(task.forkTasks).map((tasks, index) => ({
        steps: readList(tasks, [...path, 'forkTasks', index], depth),
      }));
    case 'DO_WHILE':
      return [{ steps: under('loopOver') }];
    case 'TRY_CATCH':
      return ['try', 'catch', 'finally'].map((label) => ({ label, steps: under(`${label}Tasks`) }));
    default:
      return [];
  }
}

export function* walk(steps: Step[]): Generator<Step> {
  for (const step of steps) {
    yield step;
    for (const branch of step.branches) yield* walk(branch.steps);
  }
}
