import { Progress } from '@mantine/core';
import { CircleAlert, Hourglass } from 'lucide-react';

import { StatusBadge, statusStyle, ToneBadge } from '../../components';
import { counted } from '../../format';
import { ACTION_WORDS, outcomeCounts, type Job } from '../../model/bulkJobs';

export const titleOf = ({ request, selected, status }: Job) =>
  `${ACTION_WORDS[request.action].verb} ${status === 'SELECTING' ? 'at least ' : ''}${counted(selected, 'run')}`;

/** How many runs have had their turn. */
export const doneOf = ({ selected, counts }: Job) => selected - counts.pending - counts.canceled;

/** COMPLETED only says that every run has had its turn, so it is green only if the job also did what was asked. */
export function JobStatus({ job: { status, counts } }: { job: Job }) {
  if (status === 'SELECTING' || status === 'CANCELING') {
    return (
      <ToneBadge tone="wait" Icon={Hourglass}>
        {statusStyle(status).label}
      </ToneBadge>
    );
  }
  if (status !== 'COMPLETED' || (counts.applied && !counts.failed && !counts.refused)) {
    return <StatusBadge status={status} />;
  }
  return (
    <ToneBadge tone={counts.failed ? 'bad' : 'warn'} Icon={CircleAlert}>
      {counts.applied ? 'Completed in part' : 'Changed nothing'}
    </ToneBadge>
  );
}

export function JobProgress({ job, size }: { job: Job; size: number }) {
  const done = outcomeCounts(job.counts).filter(({ outcome }) => outcome !== 'PENDING' && outcome !== 'CANCELED');
  return (
    <Progress.Root
      size={size}
      role="progressbar"
      aria-label="Runs done"
      aria-valuemin={0}
      aria-valuemax={job.selected}
      aria-valuenow={doneOf(job)}
    >
      {done.map(({ outcome, tone, count }) => (
        <Progress.Section
          key={outcome}
          withAria={false}
          color={`var(--tone-${tone})`}
          value={(100 * count) / job.selected}
        />
      ))}
    </Progress.Root>
  );
}
