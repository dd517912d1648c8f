import { Alert, Stack, Text } from '@mantine/core';
import { CircleCheck, CircleX, RotateCcw } from 'lucide-react';

import type { Schemas } from '../../api';
import { formatTime, statusStyle, TextLink, ToneBadge } from '../../components';
import { inboxLink } from './tasks';

type Outcome = Schemas['Outcome'];

export function verdictOf({ status, approved, isAnswer }: Outcome): ReturnType<typeof statusStyle> {
  const isFailed = status !== 'COMPLETED';
  if (approved === false || (isAnswer && isFailed)) return { label: 'Rejected', tone: 'bad', Icon: CircleX };
  if (isFailed || !(approved || isAnswer)) return statusStyle(status);
  return { label: approved ? 'Approved' : 'Answered', tone: 'good', Icon: CircleCheck };
}

/** Such as "Rejected by finance". */
export const whoDecided = (outcome: Outcome) =>
  verdictOf(outcome).label + (outcome.answeredBy ? ` by ${outcome.answeredBy}` : '');

export function describeOutcome(outcome: Outcome) {
  const { comment, reason, endTime } = outcome;
  const words = comment ?? reason;
  return `${whoDecided(outcome)} at ${formatTime(endTime)}${words ? `: “${words}”` : '.'}`;
}

export function OutcomeBadge({ outcome }: { outcome: Outcome }) {
  const { label, ...style } = verdictOf(outcome);
  return <ToneBadge {...style}>{label}</ToneBadge>;
}

/** The decisions that retries, reruns or restarts have set aside by asking again. */
export function Earlier({ earlier = [], hasLinks }: { earlier?: Outcome[]; hasLinks?: boolean }) {
  if (!earlier.length) return null;
  return (
    <Alert color="yellow" role="note" title="This was asked before" icon={<RotateCcw size={18} />}>
      <Stack gap={4}>
        {earlier.map((outcome) => (
          <Text key={outcome.taskId} inherit className="wrap">
            {describeOutcome(outcome)} {hasLinks && <TextLink to={inboxLink(outcome.taskId)}>See that task</TextLink>}
          </Text>
        ))}
      </Stack>
    </Alert>
  );
}
