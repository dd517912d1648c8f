/** A namespace's settings, as the API has them and as they are typed. */

import type { Schemas } from '../../api';

export type Namespace = Schemas['NamespaceView'];

export const MIB = 2 ** 20;

export const QUOTAS = {
  startsPerSecond: 'Starts a second',
  openRuns: 'Open runs',
  storedBytes: 'Storage in MiB',
} satisfies Record<keyof Schemas['Quotas'], string>;

export const RETENTION = {
  runsDays: 'Runs',
  historyDays: 'History',
  receiptsDays: 'Receipts',
  deadLettersDays: 'Dead letters',
  auditDays: 'Audit log',
} satisfies Record<keyof Schemas['RetentionDays'], string>;

export type NumberField = keyof typeof QUOTAS | keyof typeof RETENTION;
export type Typed = Partial<Record<NumberField | 'description', string>>;

export const fieldsOf = (labels: object) => Object.keys(labels) as NumberField[];

const FIELDS = fieldsOf({ ...QUOTAS, ...RETENTION });

export function typedOf({ description, quotas, retention }: Namespace): Typed {
  const numbers = { ...quotas, ...retention };
  const typed: Typed = { description: description ?? '' };
  for (const field of FIELDS) {
    const value = numbers[field];
    if (value != null) typed[field] = String(Number(value) / (field === 'storedBytes' ? MIB : 1));
  }
  return typed;
}

export function problemWith(field: NumberField, typed: Typed) {
  const text = typed[field]?.trim();
  if (!text) return undefined;
  const value = Number(text);
  if (!Number.isFinite(value) || value < 0) return 'This must be a number, such as 30.';
  if (field === 'openRuns' && !Number.isInteger(value)) return 'This must be a whole number.';
  return field in RETENTION && !value ? 'This must be more than 0.' : undefined;
}

export const isValid = (typed: Typed) => !FIELDS.some((field) => problemWith(field, typed));

export function settingsOf(typed: Typed) {
  const numberOf = (field: NumberField) =>
    field === 'storedBytes' ? Math.round(Number(typed[field]) * MIB) : Number(typed[field]);
  const numbers = (labels: object) =>
    Object.fromEntries(
      fieldsOf(labels)
        .filter((field) => typed[field]?.trim())
        .map((field) => [field, numberOf(field)]),
    );
  return {
    description: typed.description?.trim() || undefined,
    quotas: numbers(QUOTAS),
    retention: numbers(RETENTION),
  };
}
