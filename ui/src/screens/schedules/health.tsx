/** A schedule's state and the outcomes of its firings, as the server reports them. */

import { queryOptions } from '@tanstack/react-query';
import {
  CalendarCheck,
  CalendarOff,
  CirclePause,
  CirclePlay,
  CircleX,
  Clock,
  SkipForward,
  TriangleAlert,
} from 'lucide-react';

import { api, ApiError, type Schemas } from '../../api';
import { statusStyle, ToneBadge } from '../../components';
import { quoted } from '../../format';
import { runsLink } from '../../links';

export type Health = Schemas['ScheduleHealth'];
type Outcome = Schemas['LastFiring']['outcome'];

export const REFETCH_MS = 5000;

/** Returns null if there is no such schedule. */
export async function readHealth(name: string, signal?: AbortSignal): Promise<Health | null> {
  try {
    return await api.get('/api/podium/schedules/{name}', { path: { name }, signal });
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}

export const healthQuery = (name: string) =>
  queryOptions({
    queryKey: ['schedules', 'health', name],
    queryFn: ({ signal }) => readHealth(name, signal),
    refetchInterval: REFETCH_MS,
    gcTime: 0,
  });

export const runsOf = (name: string) => runsLink({ query: `event=${quoted(`scheduler:${name}`)}` });

export const POLICIES = {
  allow: { label: 'Allow', effect: 'A firing starts its run even while an earlier run is open.' },
  skip: { label: 'Skip', effect: 'A firing is skipped while an earlier run is open.' },
  queue: { label: 'Queue', effect: 'A firing waits in a queue until the earlier run has ended.' },
};

export const policyOf = (name: string) => POLICIES[name as keyof typeof POLICIES] ?? POLICIES.allow;

const STATES = {
  ACTIVE: { tone: 'good', Icon: CalendarCheck, children: 'Active' },
  FAILING: { tone: 'bad', Icon: CircleX, children: 'Failing' },
  OVERDUE: { tone: 'bad', Icon: TriangleAlert, children: 'Overdue' },
  NO_WORKFLOW: { tone: 'warn', Icon: TriangleAlert, children: 'No workflow' },
  SKIPPING: { tone: 'warn', Icon: SkipForward, children: 'Skipping' },
  QUEUEING: { tone: 'busy', Icon: Clock, children: 'Queueing' },
  PAUSED: { tone: 'wait', Icon: CirclePause, children: 'Paused' },
  ALL_PAUSED: { tone: 'wait', Icon: CirclePause, children: 'All paused' },
  ENDED: { tone: 'idle', Icon: CalendarOff, children: 'Ended' },
} as const;

export const StateBadge = ({ state }: { state: Health['state'] }) => <ToneBadge {...STATES[state]} />;

const OUTCOMES = {
  EXECUTED: { tone: 'busy', Icon: CirclePlay, children: 'Started' },
  FAILED: { tone: 'bad', Icon: CircleX, children: 'Failed to start' },
  SKIPPED: { tone: 'warn', Icon: SkipForward, children: 'Skipped' },
  QUEUED: { tone: 'wait', Icon: Clock, children: 'Queued' },
} as const;

/** Shows the status of the firing's run instead, where that is known. */
export function OutcomeBadge({ outcome, workflowStatus }: { outcome: Outcome; workflowStatus?: string | null }) {
  if (!workflowStatus) return <ToneBadge {...OUTCOMES[outcome]} />;
  const { label, ...style } = statusStyle(workflowStatus);
  return <ToneBadge {...style}>{workflowStatus === 'RUNNING' ? label : `Run ${label.toLowerCase()}`}</ToneBadge>;
}
