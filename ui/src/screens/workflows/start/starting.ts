/** Starts one run, however often the button is pressed, and finds out what that run was started with. */

import { api, ExactNumber, isJsonObject, serverNow, stringifyJson, type JsonObject, type Schemas } from '../../../api';
import type { Attempt, Notice } from '../../../components';

type Request = Schemas['StartWorkflowRequest'];

export interface Start {
  request: Request;
  /** As JSON text, which preserves the order of its keys. */
  input: string;
  /** The input that the run will have, with the definition's defaults. */
  expected: JsonObject;
}

/** A press that may have reached the server. */
export interface Press {
  text: string;
  key: string;
  time: number;
}

// The browser's estimate of the server's clock is late by up to the time that a response takes, and never early.
const CLOCK_MARGIN_MS = 1000;

function isSame(a: unknown, b: unknown): boolean {
  if (a instanceof ExactNumber || b instanceof ExactNumber) {
    // The server keeps every digit of a whole number, and stores any other as a double.
    const areWhole = [a, b].every((each) => /^-?\d+$/.test(stringifyJson(each)));
    return areWhole ? String(a) === String(b) : Number(stringifyJson(a)) === Number(stringifyJson(b));
  }
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
  if (!isJsonObject(a) || !isJsonObject(b)) return a === b;
  return Object.keys(a).length === Object.keys(b).length && Object.keys(a).every((key) => isSame(a[key], b[key]));
}

/** `presses` holds this dialog's unanswered presses, and this one is added to it. */
export async function startOnce({ request, input, expected }: Start, attempt: Attempt, presses: Press[]) {
  if (!attempt.isRepeat) presses.length = 0;
  const key = presses[0]?.key ?? request.idempotencyKey ?? attempt.key;
  const idempotencyStrategy = (!attempt.isRepeat && request.idempotencyStrategy) || 'RETURN_EXISTING';
  const text = stringifyJson([request, input]);
  const time = presses[0]?.time ?? serverNow();
  presses.push({ text, key, time });
  const head = stringifyJson({ ...request, idempotencyKey: key, idempotencyStrategy }).slice(0, -1);
  const id = await api.post('/api/workflow', { rawBody: `${head},"input":${input}}` });

  const mayBeOlder = key !== attempt.key && idempotencyStrategy === 'RETURN_EXISTING';
  const wasEdited = presses.some((press) => press.text !== text);
  const result = (notice?: Notice) => ({ id, notice });
  const warning = (message: string) => result({ message, tone: 'warn' });
  if (!mayBeOlder && !wasEdited) return result(attempt.isRepeat ? 'One run was started.' : undefined);

  const run = await api.get('/api/workflow/{workflow_id}', {
    path: { workflow_id: id },
    query: { includeTasks: false },
  });
  if (mayBeOlder && run.createTime < time - CLOCK_MARGIN_MS) {
    return warning('No run was started. This is the earlier run that has the idempotency key.');
  }
  const shown = [
    run.workflowVersion,
    run.correlationId || undefined,
    run.priority ?? 0,
    run.taskToDomain ?? {},
    run.input,
  ];
  if (isSame(shown, [request.version, request.correlationId, request.priority, request.taskToDomain, expected])) {
    return result(wasEdited ? 'One run was started, with your changes.' : undefined);
  }
  const started = stringifyJson(run.input);
  if (started.includes('"***"')) {
    return wasEdited
      ? warning(
          'One run was started. Its input is masked, so it may lack the changes that you made after the first try.',
        )
      : result();
  }
  const cause = wasEdited ? 'An earlier try had already started this run' : 'This run already had the idempotency key';
  const quoted = started.length > 200 ? `${started.slice(0, 200)}…` : started;
  return warning(
    `${cause}, so your changes were not applied. It has version ${run.workflowVersion} and the input ${quoted}.`,
  );
}
