/** The token lasts as long as the tab. A key's secret is never stored. */

const KEY = 'podium-token';
const listeners = new Set<() => void>();

export const currentToken = () => sessionStorage.getItem(KEY);

export function setToken(token: string | null) {
  if (token) sessionStorage.setItem(KEY, token);
  else sessionStorage.removeItem(KEY);
}

export function onTokenRefused(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function tokenRefused() {
  listeners.forEach((listener) => listener());
}
