import { createContext, useContext } from 'react';

import type { Schemas } from './client';

/** Someone with single sign-on has no key, and may have several roles in a namespace, or none. */
interface SignedIn {
  name: string;
  roles: Schemas['Role'][];
  keyId?: string;
}

/** Whoever is signed in, or null while authentication is off. */
export const SignedInKey = createContext<SignedIn | null>(null);

export function signedInOf({ key, identity }: Schemas['CallerView']): SignedIn | null {
  if (identity) return identity;
  return key ? { ...key, roles: [key.role] } : null;
}

const ROLES = {
  /** Start a run, or complete a waiting task. */
  act: ['admin', 'operator', 'worker'],
  /** Control runs, queues, schedules and dead letters. */
  operate: ['admin', 'operator'],
  /** Validate a definition, or try a handler. */
  validate: ['admin', 'operator', 'deployer'],
  /** Change definitions, handlers and schedules. */
  deploy: ['admin', 'deployer'],
  /** Change secrets, settings and keys. */
  admin: ['admin'],
} satisfies Record<string, Schemas['Role'][]>;

export type Permission = keyof typeof ROLES;

/** Whether the caller may use nothing but the Inbox. */
export function useIsOnlyApprover() {
  const roles = useContext(SignedInKey)?.roles ?? [];
  return roles.length > 0 && roles.every((role) => role === 'approver');
}

/** Returns why the caller lacks the permission, or undefined if it has it. */
export function useRefusal(permission?: Permission): string | undefined {
  const key = useContext(SignedInKey);
  if (!key || !permission) return undefined;
  const roles: string[] = ROLES[permission];
  if (key.roles.some((role) => roles.includes(role))) return undefined;
  const held = key.roles.length ? `the role ${key.roles.join(' and ')}` : 'no role here';
  return `This needs the role ${roles.join(' or ')}. ${key.keyId ? 'Your key has' : 'You have'} ${held}.`;
}
