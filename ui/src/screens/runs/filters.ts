/** Converts the filters in the URL to a search's parameters. */

import { serverNow } from '../../api';
import { quoted } from '../../format';

export const STATUSES = ['RUNNING', 'PAUSED', 'COMPLETED', 'FAILED', 'TIMED_OUT', 'TERMINATED'] as const;
export type Status = (typeof STATUSES)[number];

export const PERIODS = new Map([
  ['hour', 3_600_000],
  ['day', 86_400_000],
  ['week', 7 * 86_400_000],
  ['month', 30 * 86_400_000],
]);

export const FILTERS = [
  'name',
  'version',
  'status',
  'correlationId',
  'field',
  'value',
  'since',
  'ended',
  'text',
  'query',
  'top',
] as const;
export type Filters = Record<(typeof FILTERS)[number], string>;

export const statusesIn = ({ status }: Filters) => STATUSES.filter((each) => status.split(',').includes(each));

/** A time is a period before now, or epoch milliseconds. */
function timeOf(text: string) {
  const period = PERIODS.get(text);
  return period ? serverNow() - period : quoted(text);
}

const FIELD_PATH = /^(input|output)(\.[\p{L}\p{N}_$@-]+)+$/u;

export type Search = ReturnType<typeof searchFor>;

export function searchFor(filters: Filters) {
  const { name, version, correlationId, field, value, since, ended, text, query, top } = filters;
  const statuses = statusesIn(filters);
  const clauses = [
    // The user's query goes first, so that a position in an error message is off by only the parenthesis.
    query && `(${query})`,
    name && `workflowType=${quoted(name)}`,
    version && `version=${quoted(version)}`,
    correlationId && `correlationId=${quoted(correlationId)}`,
    value && `${FIELD_PATH.test(field) ? field : quoted(field)}=${quoted(value)}`,
    since && `startTime>=${timeOf(since)}`,
    ended && `endTime>=${timeOf(ended)}`,
    statuses.length && `status IN (${statuses.join()})`,
  ];
  return { query: clauses.filter(Boolean).join(' AND '), freeText: text || undefined, topLevelOnly: Boolean(top) };
}
