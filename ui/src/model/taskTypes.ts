/**
 * Everything that the console knows about each task type. Other files read these traits and name no type.
 *
 * A type with no entry is shown as a worker's task, labelled with the type's name.
 */
import {
  Braces,
  CircleSlash,
  Code,
  Cpu,
  GitFork,
  Globe,
  Hourglass,
  ListChecks,
  Mail,
  Merge,
  OctagonMinus,
  RefreshCw,
  Repeat,
  Rocket,
  Send,
  ShieldCheck,
  Split,
  UserRound,
  Variable,
  Workflow,
  type LucideIcon,
} from 'lucide-react';

/** How a task contains other tasks. `steps.ts` reads each kind from a definition, and `graph/layout.ts` draws it. */
export type Nesting = 'cases' | 'fork' | 'dynamicFork' | 'loop' | 'tryCatch';

export interface TaskType {
  label: string;
  Icon: LucideIcon;
  nesting?: Nesting;
  /** A worker takes it from a queue. */
  isForWorker?: boolean;
  /** It waits for the branches of a fork or a switch. */
  isJoin?: boolean;
  /** Its open time is spent waiting for something else, so the timeline does not show it as work. */
  waits?: boolean;
  /** It can be completed or failed from outside, so the console offers both while it is open. */
  awaitsExternalResult?: boolean;
  /** A person answers it in the Inbox. */
  isForPerson?: boolean;
  /** It repeats a call, and `pollCount` counts those calls. For other types it counts workers' polls. */
  polls?: boolean;
  /** Once it has started, `dueTime` is when it ends. */
  endsWhenDue?: boolean;
  /** Its iterations are the items of a list, and run side by side. The outline has only some of them. */
  hasItems?: boolean;
  /** No task runs after it. */
  endsRun?: boolean;
  /** A matching case with no tasks runs the default case. */
  emptyCaseRunsDefault?: boolean;
  /** The keys of its input become variables of the run. */
  setsVariables?: boolean;
  /** It runs the workflow that `subWorkflowParam` names, and is shown with that name. */
  runsSubWorkflow?: boolean;
  /** The key of its output that holds the id of a run that it started. */
  startedRunKey?: string;
}

/** The type of a task whose definition gives none. */
export const DEFAULT_TYPE = 'SIMPLE';

const TASK_TYPES = new Map<string, TaskType>(
  Object.entries({
    [DEFAULT_TYPE]: { label: 'Worker', Icon: Cpu, isForWorker: true },
    SWITCH: { label: 'Switch', Icon: Split, nesting: 'cases' },
    DECISION: { label: 'Decision', Icon: Split, nesting: 'cases', emptyCaseRunsDefault: true },
    FORK_JOIN: { label: 'Fork', Icon: GitFork, nesting: 'fork' },
    FORK_JOIN_DYNAMIC: { label: 'Dynamic fork', Icon: GitFork, nesting: 'dynamicFork' },
    JOIN: { label: 'Join', Icon: Merge, isJoin: true, waits: true },
    EXCLUSIVE_JOIN: { label: 'Exclusive join', Icon: Merge, isJoin: true, waits: true },
    DO_WHILE: { label: 'Loop', Icon: Repeat, nesting: 'loop', waits: true },
    FOR_EACH: { label: 'For each', Icon: ListChecks, nesting: 'loop', waits: true, hasItems: true },
    TRY_CATCH: { label: 'Try and catch', Icon: ShieldCheck, nesting: 'tryCatch', waits: true },
    SUB_WORKFLOW: { label: 'Sub-workflow', Icon: Workflow, runsSubWorkflow: true, waits: true },
    START_WORKFLOW: { label: 'Start workflow', Icon: Rocket, startedRunKey: 'workflowId' },
    WAIT: { label: 'Wait', Icon: Hourglass, waits: true, awaitsExternalResult: true, endsWhenDue: true },
    HUMAN: { label: 'Human', Icon: UserRound, waits: true, isForPerson: true },
    EVENT: { label: 'Event', Icon: Send },
    PULL_WORKFLOW_MESSAGES: { label: 'Pull messages', Icon: Mail, waits: true },
    HTTP: { label: 'HTTP', Icon: Globe },
    HTTP_POLL: { label: 'HTTP poll', Icon: RefreshCw, polls: true },
    INLINE: { label: 'Script', Icon: Code },
    LAMBDA: { label: 'Script', Icon: Code },
    JSON_JQ_TRANSFORM: { label: 'jq', Icon: Braces },
    SET_VARIABLE: { label: 'Set variable', Icon: Variable, setsVariables: true },
    NOOP: { label: 'No-op', Icon: CircleSlash },
    TERMINATE: { label: 'Terminate', Icon: OctagonMinus, endsRun: true },
  } satisfies Record<string, TaskType>),
);

/** The traits of a definition's task or of a run's attempt. */
export function typeOf({ type }: { type: string }): TaskType {
  return TASK_TYPES.get(type) ?? { label: type, Icon: Cpu, isForWorker: true };
}
