/** Asks before a change of address drops typed text. The router allows one blocker, so every guard shares this one. */

import { useEffect, useLayoutEffect } from 'react';
import { useBlocker, useLocation, useNavigate, type BlockerFunction } from 'react-router';

import { DiscardQuestion } from './DiscardQuestion';

/** Whether a navigation would drop typed text. It gets no argument when the tab is closed or reloaded. */
type Guard = (navigation?: Parameters<BlockerFunction>[0]) => boolean;

const guards = new Set<Guard>();
let isLeavingOnPurpose = false;
let shown = { index: 0, href: location.href };

const wouldDropText: Guard = (navigation) => !isLeavingOnPurpose && [...guards].some((guard) => guard(navigation));

export function useLeaveGuard(guard: Guard) {
  useLayoutEffect(() => {
    guards.add(guard);
    return () => void guards.delete(guard);
  }, [guard]);
}

/** Navigates without asking, for use after a save. */
export function useLeave() {
  const navigate = useNavigate();
  return async (to: string) => {
    isLeavingOnPurpose = true;
    try {
      await navigate(to);
    } finally {
      isLeavingOnPurpose = false;
    }
  };
}

/**
 * The router can block only a move to a history entry that has its number, `idx`. An address typed into the address bar
 * has none, so give it one. Call this before the router is created, so that this listener runs first.
 */
export function numberTypedAddresses() {
  addEventListener('popstate', () => {
    if (history.state?.idx !== undefined) return;
    history.replaceState({ idx: shown.index + (location.href === shown.href ? 0 : 1) }, '');
  });
}

/** Rendered once, by the frame. */
export function LeaveGuard() {
  const blocker = useBlocker(wouldDropText);
  const current = useLocation();
  useLayoutEffect(() => {
    shown = { index: history.state?.idx ?? 0, href: location.href };
  }, [current]);
  useEffect(() => {
    const ask = (event: Event) => wouldDropText() && event.preventDefault();
    addEventListener('beforeunload', ask);
    return () => removeEventListener('beforeunload', ask);
  }, []);
  if (blocker.state !== 'blocked') return null;
  return (
    <DiscardQuestion title="Leave without saving?" verb="Leave" onKeep={blocker.reset} onDiscard={blocker.proceed} />
  );
}
