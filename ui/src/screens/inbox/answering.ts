/** Sends an answer once, however often the button is pressed, and says how the task ended. */

import { api, ApiError } from '../../api';
import type { Attempt, Notice } from '../../components';
import { describeOutcome } from './Outcome';
import { readTask, titleOf, type Task, type Verb } from './tasks';

const DONE = { Approve: 'Approved', Reject: 'Rejected', Answer: 'Answered' };

/** The task was ended by someone or something else. */
export class TooLate extends ApiError {}

const isConflict = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 409;

/** `sent` holds the bodies of this dialog's presses, and `body` is added to it. */
export async function answerOnce(
  task: Task,
  verb: Verb,
  body: string,
  attempt: Attempt,
  sent: Set<string>,
): Promise<Notice> {
  const send = (rawBody: string) =>
    api.post('/api/podium/human-tasks/{task_id}/answer', {
      path: { task_id: task.taskId },
      rawBody,
      idempotencyKey: attempt.key,
    });
  if (!attempt.isRepeat) sent.clear();
  sent.add(body);
  try {
    await send(body);
    return `${DONE[verb]} ${titleOf(task)}.`;
  } catch (error) {
    const outcome = isConflict(error) && error.body?.decision && (await readTask(task.taskId)).outcome;
    if (!outcome) throw error;
    // The task has ended, so sending an earlier body again changes nothing. It succeeds only if it is what was applied.
    for (const earlier of [...sent].filter((each) => each !== body)) {
      const isApplied = await send(earlier).catch((refusal) => (isConflict(refusal) ? false : Promise.reject(refusal)));
      if (!isApplied) continue;
      const message = `Your earlier answer had arrived, so your changes were not applied. ${describeOutcome(outcome)}`;
      return { message, tone: 'warn' };
    }
    throw new TooLate(409, `The task had already ended, so your answer was not applied. ${describeOutcome(outcome)}`);
  }
}
