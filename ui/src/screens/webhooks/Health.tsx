/** A webhook's health. The server keeps no record of a success, so nothing here is green. */

import { Text } from '@mantine/core';
import { CircleAlert, CircleDot, CircleX, Clock, Unplug } from 'lucide-react';

import { Duration, TextLink, ToneBadge } from '../../components';
import { counted } from '../../format';
import type { Webhook } from './webhooks';

function stateOf({ health }: Webhook) {
  if (health?.circuitOpen) return { tone: 'bad', Icon: Unplug, children: 'Circuit open' } as const;
  if (health?.lastError) return { tone: 'bad', Icon: CircleX, children: 'Failing' } as const;
  if (health?.hasActiveHandler === false) return { tone: 'warn', Icon: CircleAlert, children: 'No handler' } as const;
  if (health?.deadLetters) return { tone: 'bad', Icon: CircleX, children: 'Dead letters' } as const;
  if (health?.waitingMessages) return { tone: 'wait', Icon: Clock, children: 'Waiting' } as const;
  return { tone: 'idle', Icon: CircleDot, children: 'Idle' } as const;
}

export const StateBadge = ({ webhook }: { webhook: Webhook }) => <ToneBadge {...stateOf(webhook)} />;

export function Messages({ webhook: { health, url } }: { webhook: Webhook }) {
  if (!health?.waitingMessages && !health?.deadLetters && !health?.lastError) {
    return (
      <Text inherit c="dimmed">
        None waiting
      </Text>
    );
  }
  const reason = health.lastError ?? health.deadLetterReason;
  return (
    <>
      {health.waitingMessages > 0 && (
        <div>
          {health.hasMoreWaiting && 'More than '}
          {counted(health.waitingMessages, url ? 'message' : 'call')} waiting, the oldest for{' '}
          <Duration ms={health.oldestWaitingAgeMs} />
        </div>
      )}
      {health.deadLetters > 0 && (
        <TextLink to="/dead-letters" inherit>
          {counted(health.deadLetters, 'dead letter')}
        </TextLink>
      )}
      {reason && (
        <Text fz={12} c="dimmed" lineClamp={2} title={reason}>
          {reason}
        </Text>
      )}
    </>
  );
}
