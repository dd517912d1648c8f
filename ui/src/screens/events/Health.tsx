/** A handler's health, for its row and its dialogs. */

import { Alert, Group, Stack, Text } from '@mantine/core';
import type { UseQueryResult } from '@tanstack/react-query';
import { CircleCheck, CirclePause, CircleX, Clock, PowerOff, Unplug } from 'lucide-react';
import type { ReactNode } from 'react';

import { Aside, Duration, formatDuration, Loaded, Time, ToneBadge } from '../../components';
import { counted } from '../../format';
import { isStoredEvent, type Health } from './handlers';
import { OUTCOMES } from './Outcome';

const BEHIND_AFTER_MS = 60_000;

export function StateBadges({ health: { active, paused, failing, ...health } }: { health: Health }) {
  const isBehind = active && !paused && health.oldestWaitingAgeMs >= BEHIND_AFTER_MS;
  return (
    <Group gap={4}>
      {!active && (
        <ToneBadge tone={health.waitingMessages ? 'warn' : 'idle'} Icon={PowerOff}>
          Inactive
        </ToneBadge>
      )}
      {paused && (
        <ToneBadge tone="wait" Icon={CirclePause}>
          Paused
        </ToneBadge>
      )}
      {active && failing && (
        <ToneBadge tone="bad" Icon={CircleX}>
          Failing
        </ToneBadge>
      )}
      {active && health.sourceProblem && (
        <ToneBadge tone="bad" Icon={Unplug}>
          Not subscribed
        </ToneBadge>
      )}
      {isBehind && (
        <ToneBadge tone="warn" Icon={Clock}>
          Behind
        </ToneBadge>
      )}
      {active && !paused && !failing && !isBehind && !health.sourceProblem && (
        <ToneBadge tone="good" Icon={CircleCheck}>
          Active
        </ToneBadge>
      )}
    </Group>
  );
}

/** While it is failing, the failure matters more than a message that was skipped or held since. */
export function LastOutcome({ health }: { health: Health }) {
  if (health.active && health.sourceProblem)
    return (
      <Text fz={12} c="var(--tone-bad)">
        {health.sourceProblem}
      </Text>
    );
  const last = health.lastFailure ?? health.lastOutcome;
  if (!last)
    return (
      <Text inherit c="dimmed">
        None yet
      </Text>
    );
  return (
    <>
      <Text inherit c={health.failing ? 'var(--tone-bad)' : undefined}>
        {OUTCOMES[last.outcome].children}, <Time value={last.time} />
      </Text>
      <Text fz={12} c="dimmed" lineClamp={2} title={last.detail}>
        {last.detail}
      </Text>
    </>
  );
}

const waitingCount = (health: Health) =>
  `${health.hasMoreWaiting ? 'More than ' : ''}${counted(health.waitingMessages, 'message')}`;

export function WaitingCell({ health }: { health: Health }) {
  if (!health.waitingMessages) return health.active || isStoredEvent(health.event) ? 'None' : 'Not counted';
  return (
    <>
      <Text inherit fw={600}>
        {waitingCount(health)}
      </Text>
      <Aside>{`Oldest: ${formatDuration(health.oldestWaitingAgeMs)}`}</Aside>
    </>
  );
}

export const PauseFacts = ({ health }: { health: Health }) => (
  <>
    Paused <Time value={health.pauseTime} />
    {health.pausedBy && ` by ${health.pausedBy}`}
    {health.reason && `: ${health.reason}`}
  </>
);

/** What making the handler act would set off. `blocker` says why it would not act even then. */
export function Backlog({ health, blocker }: { health: Health; blocker?: string | false }) {
  const count = health.waitingMessages;
  return (
    <Stack gap="xs">
      {count > 0 ? (
        <Alert color="yellow" py="xs" role="status">
          {waitingCount(health)} {count === 1 ? 'waits' : 'wait'} for it, the oldest for{' '}
          <Duration ms={health.oldestWaitingAgeMs} />. {blocker || 'It starts on them at once.'}
        </Alert>
      ) : (
        <Text inherit>Podium has no message waiting for it. {blocker}</Text>
      )}
      {!health.active && !isStoredEvent(health.event) && (
        <Text inherit>More may wait in the queue itself, which Podium does not count.</Text>
      )}
      {health.lastFailure && (
        <Alert color="red" py="xs" role="status" title="It has been failing">
          {health.lastFailure.detail}
        </Alert>
      )}
    </Stack>
  );
}

interface Props {
  query: UseQueryResult<Health | null>;
  children: (health: Health) => ReactNode;
}

export const WithHealth = ({ query, children }: Props) => (
  <Loaded query={query}>
    {(health) => (health ? children(health) : <Text inherit>This handler has been removed.</Text>)}
  </Loaded>
);
