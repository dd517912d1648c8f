import {
  Braces,
  CircleSlash,
  Code,
  Cpu,
  GitFork,
  Globe,
  Hourglass,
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

const SYSTEM_TYPES = new Map<string, [string, LucideIcon]>([
  ['SWITCH', ['Switch', Split]],
  ['DECISION', ['Decision', Split]],
  ['FORK_JOIN', ['Fork', GitFork]],
  ['FORK_JOIN_DYNAMIC', ['Dynamic fork', GitFork]],
  ['JOIN', ['Join', Merge]],
  ['EXCLUSIVE_JOIN', ['Exclusive join', Merge]],
  ['DO_WHILE', ['Loop', Repeat]],
  ['TRY_CATCH', ['Try and catch', ShieldCheck]],
  ['SUB_WORKFLOW', ['Sub-workflow', Workflow]],
  ['START_WORKFLOW', ['Start workflow', Rocket]],
  ['WAIT', ['Wait', Hourglass]],
  ['HUMAN', ['Human', UserRound]],
  ['EVENT', ['Event', Send]],
  ['PULL_WORKFLOW_MESSAGES', ['Pull messages', Mail]],
  ['HTTP', ['HTTP', Globe]],
  ['HTTP_POLL', ['HTTP poll', RefreshCw]],
  ['INLINE', ['Script', Code]],
  ['LAMBDA', ['Script', Code]],
  ['JSON_JQ_TRANSFORM', ['jq', Braces]],
  ['SET_VARIABLE', ['Set variable', Variable]],
  ['NOOP', ['No-op', CircleSlash]],
  ['TERMINATE', ['Terminate', OctagonMinus]],
]);

export const isForWorker = (type: string) => !SYSTEM_TYPES.has(type);

export function lookOfType(type: string) {
  const [label, Icon] = SYSTEM_TYPES.get(type) ?? [type === 'SIMPLE' ? 'Worker' : type, Cpu];
  return { label, Icon };
}
