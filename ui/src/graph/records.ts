/** A run's records, indexed by where they stand in its definition. */

import type { Schemas } from '../api';
import { walk, type Step } from './steps';

export type TaskRow = Schemas['TaskRow'];
export type TaskStatus = TaskRow['status'];

/** One pass of one loop, or nothing outside any loop. */
export type Scope = Pick<TaskRow, 'loopId' | 'iteration'>;

export const nameOf = (row: TaskRow) => row.ref + (row.suffix ?? '');
export const isOpen = (row: TaskRow) => row.status === 'SCHEDULED' || row.status === 'IN_PROGRESS';
export const hasFailed = (row: TaskRow) => row.status.startsWith('FAILED') || row.status === 'TIMED_OUT';
export const isUnsuccessful = (row: TaskRow) => hasFailed(row) || row.status === 'CANCELED';

const place = (ref: string, scope: Scope) => `${scope.loopId ?? ''} ${scope.iteration ?? 0} ${ref}`;

function add<K, V>(groups: Map<K, V[]>, key: K, value: V) {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

export class Records {
  readonly byId = new Map<string, TaskRow>();
  private readonly stepsByRef = new Map<string, Step>();
  private readonly attemptsByPlace = new Map<string, TaskRow[]>();
  private readonly branchesByFork = new Map<string, TaskRow[][]>();
  private readonly firstPasses = new Map<string, number>();

  /** `rows` are in the order of their `seq`. */
  constructor(
    readonly rows: TaskRow[],
    steps: Step[],
  ) {
    for (const step of walk(steps)) this.stepsByRef.set(step.ref, step);
    const branchOf = new Map<string, TaskRow[]>();
    for (const row of rows) {
      this.byId.set(row.taskId, row);
      add(this.attemptsByPlace, place(row.ref, row), row);
      if (row.loopId && !this.firstPasses.has(row.loopId)) this.firstPasses.set(row.loopId, row.iteration ?? 1);
      if (row.forkedAfter) {
        const branch = branchOf.get(row.forkedAfter) ?? [];
        if (!branch.length) add(this.branchesByFork, row.forkedAfter, branch);
        branch.push(row);
        branchOf.set(row.taskId, branch);
      }
    }
  }

  step(ref: string): Step | undefined {
    return this.stepsByRef.get(ref);
  }

  attempts(row: TaskRow): TaskRow[] {
    return this.attemptsByPlace.get(place(row.ref, row)) ?? [row];
  }

  newest(ref: string, scope: Scope): TaskRow | undefined {
    // A task that was skipped has one record, outside any loop, for every pass.
    return (this.attemptsByPlace.get(place(ref, scope)) ?? this.attemptsByPlace.get(place(ref, {})))?.at(-1);
  }

  /** It is later than 1 once `keepLastN` has dropped passes. */
  firstPass(loop: TaskRow): number {
    return this.firstPasses.get(loop.taskId) ?? 1;
  }

  /** What a dynamic fork made, without the attempts that have been retried. */
  forkedBranches(fork: TaskRow): TaskRow[][] {
    return (this.branchesByFork.get(fork.taskId) ?? []).map((branch) => branch.filter((row) => !row.retried));
  }

  /** The newest attempt at each task in a fork's branches. A loop there counts as one task. */
  inside(fork: TaskRow): TaskRow[] {
    if (fork.type === 'FORK_JOIN_DYNAMIC') return this.forkedBranches(fork).flat();
    const steps = this.step(fork.ref)?.branches.flatMap((branch) => branch.steps) ?? [];
    return [...walk(steps)].flatMap((step) => this.newest(step.ref, fork) ?? []);
  }

  /** The pass of each enclosing loop that shows this record. */
  passesTo(row: TaskRow | undefined): Record<string, number> {
    if (!row?.loopId) return {};
    return { ...this.passesTo(this.byId.get(row.loopId)), [row.loopId]: row.iteration ?? 1 };
  }
}

export function countByStatus(rows: TaskRow[]): [TaskStatus, number][] {
  const counts = new Map<TaskStatus, number>();
  for (const row of rows) counts.set(row.status, (counts.get(row.status) ?? 0) + 1);
  return [...counts].sort(([one], [other]) => one.localeCompare(other));
}
