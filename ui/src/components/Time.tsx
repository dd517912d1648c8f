import { useSyncExternalStore } from 'react';

import { serverNow } from '../api';

const listeners = new Set<() => void>();
let now = serverNow();

export function tick() {
  now = serverNow();
  listeners.forEach((listener) => listener());
}

setInterval(tick, 1000);

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** The server's time in epoch milliseconds, updated every second. */
export const useNow = () => useSyncExternalStore(subscribe, () => now);

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/**
 * Formats as "12 ms", "1.5 s" or "3 h 20 min". With `parts` set to 1, a unit is used only from 2 upwards, since "1 d"
 * would hide up to 23 hours.
 */
export function formatDuration(ms: number, parts: 1 | 2 = 2): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10_000 && parts === 2) return `${Math.floor(ms / 100) / 10} s`;
  const first = UNITS.findIndex(([unit, size]) => ms >= (parts === 1 && unit !== 's' ? 2 * size : size));
  return UNITS.slice(first, first + parts)
    .map(([unit, size], index) => [Math.floor((index ? ms % (UNITS[first]?.[1] ?? 1) : ms) / size), unit])
    .filter(([count]) => count)
    .map((part) => part.join(' '))
    .join(' ');
}

const LOCAL_ZONE = new Intl.DateTimeFormat('en-US', { timeZoneName: 'short' });
const formats = new Map<string | undefined, Intl.DateTimeFormat>();

function formatIn(timeZone?: string) {
  const format =
    formats.get(timeZone) ?? new Intl.DateTimeFormat('sv-SE', { dateStyle: 'short', timeStyle: 'medium', timeZone });
  formats.set(timeZone, format);
  return format;
}

/** Where clocks go back, by one of these amounts, two instants have the same local time. */
const CLOCK_CHANGES_MS = [30, 60, 120].flatMap((minutes) => [minutes * 60_000, minutes * -60_000]);

function offsetAt(ms: number, timeZone: string) {
  const parts = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'shortOffset' }).formatToParts(ms);
  return parts.find(({ type }) => type === 'timeZoneName')?.value;
}

function timeAndZone(ms: number, zone?: string | null): [string, string | undefined] {
  if (!zone) {
    return [formatIn().format(ms), LOCAL_ZONE.formatToParts(ms).find(({ type }) => type === 'timeZoneName')?.value];
  }
  try {
    const format = formatIn(zone);
    const time = format.format(ms);
    const isRepeated = CLOCK_CHANGES_MS.some((change) => format.format(ms + change) === time);
    return [time, isRepeated ? `${zone} (${offsetAt(ms, zone)})` : zone];
  } catch {
    // The server knows zones that the browser does not.
    return [formatIn('UTC').format(ms), 'UTC'];
  }
}

/** Such as "2030-03-17 18:46:40 EDT" in the browser's zone, or "2030-03-18 07:46:40 Asia/Tokyo" in a given one. */
export const formatTime = (ms: number, { zone }: { zone?: string | null } = {}) => timeAndZone(ms, zone).join(' ');

function formatRelative(ms: number) {
  const distance = Math.abs(ms - now);
  if (distance < 2000) return 'now';
  return ms < now ? `${formatDuration(distance, 1)} ago` : `in ${formatDuration(distance, 1)}`;
}

interface TimeProps {
  /** Epoch milliseconds or ISO text. A missing value or 0 shows as a dash. */
  value?: number | string | null;
  /** Show the date and time, instead of how long ago it was. */
  absolute?: boolean;
  /** Such as "Asia/Tokyo". The default is the browser's zone. */
  zone?: string | null;
}

export function Time({ value, absolute, zone }: TimeProps) {
  const ms = value ? new Date(value).getTime() : NaN;
  const relative = useSyncExternalStore(subscribe, () => (absolute || !ms ? '' : formatRelative(ms)));
  if (!ms) return <>–</>;
  const iso = new Date(ms).toISOString();
  const [time, zoneName] = timeAndZone(ms, zone);
  return absolute ? (
    <time dateTime={iso} title={zone ? `${formatTime(ms)} (${iso})` : iso} style={{ whiteSpace: 'normal' }}>
      <span style={{ whiteSpace: 'nowrap' }}>{time}</span> <small style={{ whiteSpace: 'nowrap' }}>{zoneName}</small>
    </time>
  ) : (
    <time className="figure" dateTime={iso} title={`${time} ${zoneName} (${iso})`}>
      {relative}
    </time>
  );
}

export function Duration({ ms }: { ms?: number | null }) {
  return <span className="figure">{ms == null ? '–' : formatDuration(ms)}</span>;
}
