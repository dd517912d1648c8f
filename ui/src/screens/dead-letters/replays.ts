/** Replaying and discarding a dead letter, and finding out what really happened. */

import { api, ApiError, type Schemas } from '../../api';
import type { Attempt, Notice } from '../../components';
import { nullIfMissing } from '../../definitions/useSave';

export type DeadLetter = Schemas['DeadLetterView'];
export type Entry = Schemas['HistoryView'];

export interface Replay {
  letter: DeadLetter;
  /** The edited body, if there is one. */
  edit?: string;
  entries: Entry[];
  /** It has left the list for the outbox. */
  isQueued: boolean;
}

export const has = (entries: Entry[], ...outcomes: Entry['outcome'][]) =>
  entries.some((entry) => outcomes.includes(entry.outcome));

export const readLetter = (id: string) =>
  nullIfMissing(api.get('/api/podium/dead-letters/{letter_id}', { path: { letter_id: id } }));

/** What the letter's replays have done, oldest first. */
export async function readReplays(letter: DeadLetter) {
  const query = { messageId: `replay-${letter.id}`, size: 100 };
  return (await api.get('/api/podium/messages', { query })).results.reverse();
}

export async function replay(letter: DeadLetter, edit: string | undefined, { isRepeat }: Attempt): Promise<Replay> {
  const request = { path: { letter_id: letter.id }, body: edit === undefined ? {} : { body: edit } };
  const entries = await nullIfMissing(api.post('/api/podium/dead-letters/{letter_id}/replay', request));
  if (entries?.length) return { letter, edit, entries: entries.reverse(), isQueued: false };

  // The letter has left the list, so only the history can say what became of it.
  const history = await readReplays(letter);
  const queued = history.filter((entry) => entry.outcome === 'KEPT').slice(-1);
  const applied = history.filter((entry) => entry.outcome === 'APPLIED');
  const found = applied.length ? applied : queued;
  if (found.length && (entries || isRepeat)) return { letter, edit, entries: found, isQueued: !applied.length };
  const fate = applied.length ? 'replayed it, and that was applied' : 'replayed or discarded it';
  throw new ApiError(404, `This dead letter is gone: someone else has ${fate}. Your replay changed nothing.`);
}

/** Whether the replay has come to nothing more, and the letter is still there to be tried again. */
export async function hasFailed({ letter, entries }: Replay) {
  if (has(entries, 'DEAD_LETTER', 'SKIPPED')) return true;
  return has(entries, 'DUPLICATE') && !has(entries, 'KEPT') && Boolean(await readLetter(letter.id));
}

export async function discard(letter: DeadLetter, { isRepeat }: Attempt): Promise<Notice> {
  const removing = api.delete('/api/podium/dead-letters/{letter_id}', { path: { letter_id: letter.id } });
  if ((await nullIfMissing(removing)) === null) {
    if (has(await readReplays(letter), 'APPLIED'))
      return { message: 'The dead letter is gone, and a replay of it has been applied.', tone: 'warn' };
    if (!isRepeat) return { message: 'Someone else had already replayed or discarded it.', tone: 'warn' };
  }
  return 'Discarded the dead letter.';
}
