/** What is drawn for each operator, with or without a run. */

import { abreast, framed, single, stack, type Block, type Drawing } from './blocks';
import { countByStatus, isOpen, isUnsuccessful } from './records';
import type { Records, Scope, TaskRow, TaskStatus } from './records';
import { isSwitch, type Step } from './steps';

export type Item = { key: string } & (
  | { kind: 'task'; step: Step; row?: TaskRow }
  | { kind: 'label'; text: string; isTaken: boolean }
  | { kind: 'note'; text: string }
  | { kind: 'passes'; loop: TaskRow; pass: number; first: number; last: number }
  | { kind: 'counts'; fork: TaskRow; branches: number; counts: [TaskStatus, number][] }
);

export interface Layout extends Drawing<Item> {
  width: number;
  height: number;
  /** Where the start is. */
  axis: number;
}

export interface Progress {
  records: Records;
  /** The pass to show of each loop, by its record's id. Any other loop shows its last. */
  passes: Record<string, number>;
  isCompleted: boolean;
}

const WIDTH = 224;
const HEIGHT = 46;
const MARGIN = 16;
const COUNT_HEIGHT = 26;
// A fork with more branches is drawn as counts.
const MAX_STATIC_BRANCHES = 8;
const MAX_DYNAMIC_BRANCHES = 4;

export function layOut(steps: Step[], progress?: Progress): Layout {
  const whole = stack([
    { ...label('start', 'Start', false), isPassed: !!progress },
    ...new Composer(progress).list(steps, {}),
    { ...label('end', 'End', false), isEntered: !!progress?.isCompleted, isOnLine: false },
  ]);
  const axis = MARGIN + whole.left;
  const size = { width: axis + whole.right + MARGIN, height: whole.height + 2 * MARGIN };
  const layout: Layout = { items: [], edges: [], frames: [], axis, ...size };
  whole.draw(layout, axis, MARGIN);
  return layout;
}

const onLine = (isTaken: boolean) => ({ isEntered: isTaken, isPassed: isTaken, isOnLine: true });

function label(key: string, text: string, isTaken: boolean): Block<Item> {
  const width = Math.min(Math.max(text.length * 7.5 + 24, 56), WIDTH);
  return single({ kind: 'label', key, text, isTaken }, width, 22, onLine(isTaken));
}

function note(key: string, text: string, isTaken = false): Block<Item> {
  return single({ kind: 'note', key, text }, WIDTH, 34, { isEntered: isTaken, isPassed: isTaken });
}

function task(key: string, step: Step, row?: TaskRow): Block<Item> {
  return single({ kind: 'task', key, step, row }, WIDTH, HEIGHT, {
    isEntered: !!row,
    isPassed: !!row && !isOpen(row) && !isUnsuccessful(row),
    isDeadEnd: step.type === 'TERMINATE',
  });
}

class Composer {
  constructor(private readonly progress?: Progress) {}

  list(steps: Step[], scope: Scope): Block<Item>[] {
    return steps.map((step) => this.step(step, scope));
  }

  private step(step: Step, scope: Scope): Block<Item> {
    const row = this.progress?.records.newest(step.ref, scope);
    const key = JSON.stringify(step.path);
    const head = task(key, step, row);
    if (step.type === 'FORK_JOIN_DYNAMIC') return stack([head, this.dynamicBranches(key, step, row)]);
    if (!step.branches.length) return head;
    if (isSwitch(step.type)) return stack([head, this.cases(key, step, scope, row)]);
    if (step.type === 'FORK_JOIN') return stack([head, this.staticBranches(key, step, scope, row)]);
    if (step.type === 'DO_WHILE') return this.loop(key, head, step, row);
    return framed(head, this.attempt(key, step, scope));
  }

  private cases(key: string, step: Step, scope: Scope, row?: TaskRow): Block<Item> {
    const bodies = step.branches.map((branch) => this.list(branch.steps, scope));
    const ran = bodies.findIndex((body, index) => {
      const first = step.branches[index]?.steps[0];
      return body[0]?.isEntered && first && this.progress?.records.newest(first.ref, scope)?.status !== 'SKIPPED';
    });
    // An empty case leaves no record to tell by. A DECISION takes the default in its place.
    const named = step.branches.findIndex(
      (branch) => branch.label === row?.selectedCase && (step.type === 'SWITCH' || branch.steps.length),
    );
    const taken = row?.status !== 'COMPLETED' ? -1 : ran >= 0 ? ran : named >= 0 ? named : bodies.length - 1;
    return abreast(
      step.branches.map((branch, index) =>
        stack([label(`${key}${index}`, branch.label ?? 'default', index === taken), ...(bodies[index] ?? [])]),
      ),
    );
  }

  private staticBranches(key: string, step: Step, scope: Scope, row?: TaskRow): Block<Item> {
    const width = step.branches.length;
    if (width > MAX_STATIC_BRANCHES && row?.status === 'COMPLETED') return this.counts(key, row, width);
    const shown = width > MAX_STATIC_BRANCHES ? step.branches.slice(0, 2) : step.branches;
    const branches = shown.map((branch, index) =>
      branch.steps.length ? stack(this.list(branch.steps, scope)) : note(`${key}${index}`, 'An empty branch'),
    );
    const rest = width - shown.length;
    return abreast(rest ? [...branches, note(`${key}rest`, `${rest.toLocaleString()} more branches`)] : branches);
  }

  private dynamicBranches(key: string, step: Step, row?: TaskRow): Block<Item> {
    if (!this.progress || row?.status !== 'COMPLETED') return note(`${key}later`, 'Branches are made at run time');
    const branches = this.progress.records.forkedBranches(row);
    if (!branches.length) return note(`${key}none`, 'No branches', true);
    if (branches.length > MAX_DYNAMIC_BRANCHES || branches.some((branch) => branch.length !== 1)) {
      return this.counts(key, row, branches.length);
    }
    return abreast(
      branches.flat().map((child) => {
        const { ref, name, type } = child;
        return task(`${key}child ${ref}`, { ...step, ref, name, type, optional: false }, child);
      }),
    );
  }

  private counts(key: string, fork: TaskRow, branches: number): Block<Item> {
    const rows = this.progress?.records.inside(fork) ?? [];
    const counts = countByStatus(rows);
    const flow = { isEntered: true, isPassed: !rows.some((row) => isOpen(row) || isUnsuccessful(row)) };
    const height = 14 + COUNT_HEIGHT * (counts.length + 1);
    return single({ kind: 'counts', key: `${key}counts`, fork, branches, counts }, WIDTH, height, flow);
  }

  private loop(key: string, head: Block<Item>, step: Step, loop?: TaskRow): Block<Item> {
    const [steps, last] = [step.branches[0]?.steps ?? [], loop?.passes ?? 0];
    if (!this.progress || !loop || !last) return framed(head, this.list(steps, {}), { isTaken: false });
    const first = this.progress.records.firstPass(loop);
    const pass = Math.max(first, Math.min(this.progress.passes[loop.taskId] ?? last, last));
    const selector = single<Item>(
      { kind: 'passes', key: `${key}passes`, loop, pass, first, last },
      200,
      28,
      onLine(true),
    );
    const body = this.list(steps, { loopId: loop.taskId, iteration: pass });
    return framed(head, [selector, ...body], { isTaken: last > 1 });
  }

  private attempt(key: string, step: Step, scope: Scope): Block<Item>[] {
    const [tried, caught, last] = step.branches.map(({ label: text = '', steps }) => {
      const body = this.list(steps, scope);
      return body.length ? [stack([label(key + text, text, !!body[0]?.isEntered), ...body])] : [];
    });
    const alternatives = [...(tried ?? []), ...(caught ?? [])];
    return [...(alternatives.length > 1 ? [abreast(alternatives)] : alternatives), ...(last ?? [])];
  }
}
