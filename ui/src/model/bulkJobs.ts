/** How a bulk job's actions and outcomes are worded. */

import type { Schemas } from '../api';
import type { Tone } from '../components';

export type Job = Schemas['BulkJobView'];
export type BulkRequest = Schemas['BulkRequest'];
export type BulkAction = BulkRequest['action'];
export type Outcome = Schemas['BulkResultView']['outcome'];

export const ACTION_WORDS: Record<BulkAction, { verb: string; past: string }> = {
  pause: { verb: 'Pause', past: 'Paused' },
  resume: { verb: 'Resume', past: 'Resumed' },
  retry: { verb: 'Retry', past: 'Retried' },
  restart: { verb: 'Restart', past: 'Restarted' },
  terminate: { verb: 'Terminate', past: 'Terminated' },
};

export const OUTCOMES: Record<Outcome, { label: string; tone: Tone; meaning: string }> = {
  APPLIED: { label: 'Applied', tone: 'good', meaning: 'The job acted on the run.' },
  COVERED: { label: 'Covered', tone: 'busy', meaning: 'The action on another run of its tree includes it.' },
  SKIPPED: { label: 'Skipped', tone: 'idle', meaning: 'It had changed, or did not need the action.' },
  REFUSED: { label: 'Refused', tone: 'warn', meaning: 'The action cannot be applied to it.' },
  FAILED: { label: 'Failed', tone: 'bad', meaning: 'Podium had an internal error.' },
  PENDING: { label: 'Pending', tone: 'wait', meaning: 'Its turn has not come.' },
  CANCELED: { label: 'Canceled', tone: 'idle', meaning: 'The job ended before its turn.' },
};

/** The outcomes that some run has, each with its count. */
export function outcomeCounts(counts: Schemas['BulkCounts']) {
  return (Object.keys(OUTCOMES) as Outcome[])
    .map((outcome) => ({ outcome, ...OUTCOMES[outcome], count: counts[outcome.toLowerCase() as Lowercase<Outcome>] }))
    .filter(({ count }) => count > 0);
}

/** Such as "3 applied, 1 refused". */
export const countsInWords = (counts: Schemas['BulkCounts']) =>
  outcomeCounts(counts)
    .map(({ count, label }) => `${count.toLocaleString()} ${label.toLowerCase()}`)
    .join(', ');
