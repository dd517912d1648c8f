/** URLs inside the console. */

export const runLink = (id: string) => `/runs/${encodeURIComponent(id)}`;

export const definitionLink = (name: string, version?: number) =>
  `/definitions/${encodeURIComponent(name)}${version === undefined ? '' : `?version=${version}`}`;

export const taskDefLink = (name: string) => `/task-definitions/${encodeURIComponent(name)}`;

export const bulkJobLink = (id: string) => `/bulk-jobs/${encodeURIComponent(id)}`;

type RunFilter = 'name' | 'version' | 'status' | 'correlationId' | 'since' | 'ended' | 'text' | 'query';

/** `status` may list several, joined by commas. */
export const runsLink = (filters: Partial<Record<RunFilter, string>>) => `/runs?${new URLSearchParams(filters)}`;

export const taskLink = (runId: string, taskId: string) => `${runLink(runId)}?task=${encodeURIComponent(taskId)}`;

export const scheduleLink = (name: string) => `/schedules?${new URLSearchParams({ schedule: name })}`;

export const handlerLink = (name: string) => `/events?${new URLSearchParams({ name })}`;
