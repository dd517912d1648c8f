import { runLink } from '../links';

export const taskLink = (runId: string, taskId?: string | null) =>
  runLink(runId) + (taskId ? `?task=${encodeURIComponent(taskId)}` : '');
