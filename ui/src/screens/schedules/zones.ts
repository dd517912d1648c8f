/** A schedule's zone, in the forms that the server accepts. */

import { formatTime } from '../../components';

const OFFSET = /^(?:UTC|GMT|UT)?([+-])(\d{1,2})(?::?([0-5]\d))?$/;
const DAY_MS = 86_400_000;

export const ZONE_NAMES = [...new Set(['UTC', ...Intl.supportedValuesOf('timeZone')])];

/** Returns the browser's name for a zone. It has none for "GMT-5" or "Z", and UTC stands in for one that it lacks. */
export function browserZone(zoneId: string): string {
  const [, sign, hours = '', minutes = '00'] = OFFSET.exec(zoneId) ?? [];
  const timeZone = sign ? `${sign}${hours.padStart(2, '0')}:${minutes}` : zoneId;
  try {
    new Intl.DateTimeFormat(undefined, { timeZone });
    return timeZone;
  } catch {
    return 'UTC';
  }
}

export const formatIn = (ms: number, zoneId: string) => formatTime(ms, { zone: browserZone(zoneId) });

/** What the zone's clocks show at an instant, as the value of a datetime-local field. */
export const toLocal = (ms: number, zoneId: string) => formatIn(ms, zoneId).slice(0, 19).replace(' ', 'T');

/**
 * Returns the instant at which the zone's clocks show `local`, or NaN. `repeated` chooses between the two when clocks
 * go back. A time that clocks skip is later by the length of the change, as it is when a schedule fires.
 */
export function fromLocal(local: string, zoneId: string, repeated: 'first' | 'last'): number {
  const wall = Date.parse(`${local}Z`);
  if (Number.isNaN(wall)) return NaN;
  const offsetAt = (ms: number) => Date.parse(`${toLocal(ms, zoneId)}Z`) - ms;
  const candidates = [wall - offsetAt(wall - DAY_MS), wall - offsetAt(wall + DAY_MS)].filter(Number.isFinite);
  const exact = candidates.filter((ms) => ms + offsetAt(ms) === wall);
  return (repeated === 'first' ? exact[0] : exact.at(-1)) ?? candidates[0] ?? NaN;
}
