/** An entry's action says what kind of thing its target names. */

import type { Schemas } from '../../api';
import { definitionLink, runLink, scheduleLink, taskDefLink } from '../../links';

const named = (screen: string) => (name: string) => `${screen}?${new URLSearchParams({ name })}`;

// The first match counts.
const LINKS: [RegExp, (target: string) => string][] = [
  [/^POST \/api\/workflow(\/\{name\}|\/execute\/.*)?$|\/api\/metadata\/workflow/, (name) => definitionLink(name)],
  [/\/api\/metadata\/task/, taskDefLink],
  [/\/api\/podium\/queues\/|\/api\/tasks\/queue\//, named('/queues')],
  [/\/api\/(workflow|tasks|queue\/update|admin|podium\/workflows)\//, runLink],
  [/\/api\/(scheduler|podium\/schedules)\//, scheduleLink],
  [/\/api\/(event|podium\/handlers)(\/|$)/, named('/events')],
  [/\/api\/podium\/bulk-jobs/, (id) => `/bulk-jobs/${encodeURIComponent(id)}`],
  [/\/api\/podium\/human-tasks\//, (task) => `/inbox?${new URLSearchParams({ task })}`],
  [/\/api\/podium\/webhooks\//, () => '/webhooks'],
  [/\/api\/podium\/namespaces/, named('/namespaces')],
  [/\/api\/secrets\//, named('/secrets')],
  [/\/api\/environment\//, named('/environment')],
  [/\/api\/podium\/keys|^podium keys/, () => '/keys'],
];

/** There is none where the action does not tell the kind, as when definitions of several kinds are applied. */
export function linkToTarget({ action, target }: Schemas['AuditEntryView']): string | undefined {
  return target ? LINKS.find(([pattern]) => pattern.test(action))?.[1](target) : undefined;
}
