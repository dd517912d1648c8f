/** The rows of the Queues screen: each queue with its pauses and its health. */

import type { Schemas } from '../../api';

export type Pause = Schemas['PauseView'];
export type Named = Pick<Pause, 'taskType' | 'domain'>;

// The same threshold that the server uses on the overview and in a run's explanation.
const SILENCE_MS = 60_000;
const LONG_WAIT_MS = 60_000;

/** In the order in which they are listed. The last three share a place, so that rows do not move as polls come. */
const RANKS = { paused: 0, unpolled: 1, behind: 2, polled: 3, busy: 3, idle: 3 };
export type Health = keyof typeof RANKS;

export interface Row extends Named {
  /** Missing until the server has counted the queue's tasks. */
  queue?: Schemas['QueueView'];
  /** The pause with this row's name and domain. */
  pause?: Pause;
  /** For a domain's queue, the pause of every domain. */
  widerPause?: Pause;
  health: Health;
}

export const queueName = ({ taskType, domain }: Named) => (domain ? `${domain}:${taskType}` : taskType);

export const inWords = ({ taskType, domain }: Named) => (domain ? `${taskType} in the domain ${domain}` : taskType);

function healthOf({ lastPollTime, ready, running, oldestAgeMs }: Schemas['QueueView'], now: number): Health {
  if (lastPollTime && now - lastPollTime < SILENCE_MS)
    return ready && oldestAgeMs >= LONG_WAIT_MS ? 'behind' : 'polled';
  if (ready) return 'unpolled';
  return running ? 'busy' : 'idle';
}

export function rowsOf(queues: Schemas['QueueView'][], pauses: Pause[], readAt: number): Row[] {
  const queueByName = new Map(queues.map((each) => [queueName(each), each]));
  const pauseByName = new Map(pauses.map((each) => [queueName(each), each]));
  const rows = [...new Map<string, Named>([...pauseByName, ...queueByName])].map(
    ([name, { taskType, domain }]): Row => {
      const [queue, pause] = [queueByName.get(name), pauseByName.get(name)];
      const widerPause = domain ? pauseByName.get(taskType) : undefined;
      const health = pause || widerPause || !queue ? 'paused' : healthOf(queue, readAt);
      return { taskType, domain, queue, pause, widerPause, health };
    },
  );
  return rows.sort(
    (a, b) =>
      RANKS[a.health] - RANKS[b.health] ||
      a.taskType.localeCompare(b.taskType) ||
      (a.domain ?? '').localeCompare(b.domain ?? ''),
  );
}
