/** Where the overview's tiles and items lead. */

import type { Schemas } from '../../api';
import { runLink, runsLink, scheduleLink } from '../../links';

type Overview = Schemas['Overview'];
/** An item of the list, or only a kind, which stands for all the items of that kind. */
type Subject = Pick<Schemas['Concern'], 'kind'> & Partial<Schemas['Concern']>;

export const FAILED = 'FAILED,TIMED_OUT';

/** The first bucket starts at a rounded time, so the link filters by that time and not by the window's name. */
export const endedLink = ({ buckets }: Overview, filters: { status: string; name?: string }) =>
  runsLink({ ...filters, ended: String(buckets[0]?.startTime) });

const named = (screen: string, name: string) => `${screen}?${new URLSearchParams({ name })}`;

/** Returns a link's text and its URL. */
export function nextStep(overview: Overview, subject: Subject): [string, string] {
  const { taskType, workflowType, workflowId, handler, schedule, bulkJobId, sink } = subject;
  switch (subject.kind) {
    case 'NO_DECIDER':
    case 'OVERDUE':
    case 'BLOB_STORE':
      return ['See open runs', runsLink({ status: 'RUNNING' })];
    case 'NO_WORKER':
    case 'QUEUE_PAUSED':
      return taskType ? ['See the queue', named('/queues', taskType)] : ['See the queues', '/queues'];
    case 'HANDLER_PAUSED':
    case 'HANDLER_FAILING':
    case 'HANDLER_INACTIVE':
      return handler ? ['See the handler', named('/events', handler)] : ['See the handlers', '/events'];
    case 'FAULT':
    case 'RUNS_PAUSED':
      return workflowId ? ['Open the run', runLink(workflowId)] : ['See paused runs', runsLink({ status: 'PAUSED' })];
    case 'CIRCUIT_OPEN':
      return ['See the circuits', '/circuits'];
    case 'UNDELIVERED':
      if (workflowId) return ['Open the run', runLink(workflowId)];
      return sink?.startsWith('webhook:') ? ['See the webhooks', '/webhooks'] : ['See the messages', '/events'];
    case 'FAILURES':
      return ['See the runs', endedLink(overview, { ...(workflowType && { name: workflowType }), status: FAILED })];
    case 'DEAD_LETTERS':
      return ['See dead letters', '/dead-letters'];
    case 'HUMAN_TASKS':
      return ['Open the inbox', '/inbox'];
    case 'HUMAN_TASKS_OVERDUE':
      return ['See overdue tasks', '/inbox?view=overdue'];
    case 'SCHEDULER_PAUSED':
    case 'SCHEDULES_OVERDUE':
    case 'SCHEDULE_WAITING':
      return schedule ? ['See the schedule', scheduleLink(schedule)] : ['See the schedules', '/schedules'];
    case 'SCHEDULE_FAILING':
      return schedule ? ['See the schedule', scheduleLink(schedule)] : ['See the schedules', '/schedules?only=failing'];
    case 'SCHEDULES_PAUSED':
      return ['See paused schedules', '/schedules?only=paused'];
    case 'BULK_JOB_RUNNING':
    case 'BULK_JOB_FAILED':
      return bulkJobId ? ['See the job', `/bulk-jobs/${bulkJobId}`] : ['See bulk jobs', '/bulk-jobs'];
  }
}
