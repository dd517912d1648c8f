import { useState } from 'react';

import { api, ApiError, isUnanswered } from '../../../api';
import { statusStyle, type Notice } from '../../../components';
import type { Run } from '../useOutline';

export const statusInWords = (status: string) => statusStyle(status).label.toLowerCase();

/** Whether the server has judged the request itself, and not only the caller or its own load. */
export const isRefusal = (error: unknown) => error instanceof ApiError && [400, 404, 409].includes(error.status);

/** The state of a dialog's request about a run. */
export function useRunAction({ workflowId }: Run) {
  const [isPending, setPending] = useState(false);
  const [isUncertain, setUncertain] = useState(false);

  /** Sends the request, and then reads the run's status. That is undefined if it could not be read. */
  async function send<Result>(request: () => Promise<Result>) {
    setPending(true);
    try {
      const result = await request();
      const run = api.get('/api/workflow/{workflow_id}/status', { path: { workflow_id: workflowId } });
      return { result, status: (await run.catch(() => undefined))?.status };
    } catch (error) {
      if (isUnanswered(error)) setUncertain(true);
      else if (isRefusal(error)) setUncertain(false);
      setPending(false);
      throw error;
    }
  }

  return {
    send,
    /** The request got no answer. Only the same request can be repeated safely, so its fields must not change. */
    isUncertain,
    /** A change in the run may be this dialog's own doing. */
    isSent: isPending || isUncertain,
  };
}

/** Says what was done, and what has become of the run if that is not one of the `expected` statuses. */
export function outcome(done: string, status: Run['status'] | undefined, ...expected: Run['status'][]): Notice {
  if (!status || expected.includes(status)) return done;
  return {
    message: `${done} The run is now ${statusInWords(status)}.`,
    tone: status === 'COMPLETED' ? 'good' : 'warn',
  };
}
