/** Secrets and environment values, which have the same routes and the same screen. */

import { useQuery } from '@tanstack/react-query';
import { Braces, LockKeyhole } from 'lucide-react';

import { api, parseJson, type Schemas } from '../../api';

export const KINDS = {
  secret: {
    title: 'Secrets',
    noun: 'secret',
    Icon: LockKeyhole,
    prefix: 'workflow.secrets',
    list: '/api/podium/secrets',
    describe: '/api/podium/secrets/{key}',
    change: '/api/secrets/{key}',
  },
  environment: {
    title: 'Environment',
    noun: 'environment value',
    Icon: Braces,
    prefix: 'workflow.env',
    list: '/api/podium/environment',
    describe: '/api/podium/environment/{key}',
    change: '/api/environment/{key}',
  },
} as const;

export type Kind = keyof typeof KINDS;
export type Value = Schemas['ValueView'];

export const expressionFor = (kind: Kind, name: string) => `\${${KINDS[kind].prefix}.${name}}`;

/** `text` is empty for a secret. */
export async function readValue(kind: Kind, key: string) {
  const { text, etag } = await api.getTagged(KINDS[kind].describe, { path: { key } });
  const value = parseJson(text) as Value;
  return { ...value, text: value.value ?? '', etag };
}

/** The value as it was when the dialog opened. It is never refetched, so a change is based on what the user saw. */
export const useValueAtOpening = (kind: Kind, name?: string) =>
  useQuery({
    queryKey: ['value', kind, name],
    queryFn: () => readValue(kind, name as string),
    enabled: name !== undefined,
    staleTime: 'static',
    gcTime: 0,
  });
