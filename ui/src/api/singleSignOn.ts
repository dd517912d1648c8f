/** Signing in through the server's OpenID provider. The server sends the provider's code to `#/signed-in`. */

import { api, type Schemas } from './client';
import { parseJson, stringifyJson } from './json';
import { currentToken, setToken } from './token';

const RETURN_ROUTE = '#/signed-in?';
const PENDING = 'podium-sign-in';
// A provider's page may cut a popup off from its opener, so they talk through a channel.
const CHANNEL = 'podium-sign-in';

type Begun = Schemas['AuthorizationView'];

let problemOnReturn: string | undefined;

/** Why the sign-in that this page came back from failed. */
export const signInProblem = () => problemOnReturn;

const begin = (deliverTo: 'page' | 'popup') => api.post('/api/podium/oidc/authorizations', { body: { deliverTo } });

async function finish({ verifier }: Begun, outcome: URLSearchParams) {
  const code = outcome.get('code');
  if (!code) throw new Error(`The provider refused the sign-in: ${outcome.get('error')}`);
  setToken((await api.post('/api/podium/oidc/sessions', { body: { code, verifier } })).token);
}

/** Leaves for the provider. `finishSignIn` comes back to the present address. */
export async function signInByRedirect() {
  const begun = await begin('page');
  sessionStorage.setItem(PENDING, stringifyJson({ ...begun, returnTo: location.href }));
  location.assign(begun.url);
}

/** Signs in without leaving the page. Call it straight from a click. It stays pending if the popup is closed. */
export async function signInByPopup() {
  const popup = window.open('', '_blank', 'popup,width=520,height=680');
  if (!popup) throw new Error('The browser blocked the sign-in window. Allow pop-ups for this site, and try again.');
  const begun = await begin('popup').catch((error) => {
    popup.close();
    throw error;
  });
  const channel = new BroadcastChannel(CHANNEL);
  const outcome = await new Promise<URLSearchParams>((resolve) => {
    channel.onmessage = ({ data }) => {
      const sent = new URLSearchParams(String(data));
      if (sent.get('state') === begun.state) resolve(sent);
    };
    popup.opener = null;
    popup.location.href = begun.url;
  });
  channel.close();
  await finish(begun, outcome);
}

/** Call this before the router reads the address. Returns false in a popup, which has then done its work. */
export async function finishSignIn() {
  if (!location.hash.startsWith(RETURN_ROUTE)) return true;
  const outcome = new URLSearchParams(location.hash.slice(RETURN_ROUTE.length));
  history.replaceState(null, '', location.pathname);
  if (outcome.get('state')?.startsWith('popup.')) {
    new BroadcastChannel(CHANNEL).postMessage(outcome.toString());
    window.close();
    return false;
  }
  const pending = parseJson(sessionStorage.getItem(PENDING) ?? 'null') as (Begun & { returnTo: string }) | null;
  if (!pending || pending.state !== outcome.get('state')) {
    problemOnReturn = 'That sign-in did not begin in this tab, or at this address. Sign in again.';
    return true;
  }
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, '', pending.returnTo);
  await finish(pending, outcome).catch((error: Error) => (problemOnReturn = error.message));
  return true;
}

/** Ends this tab's session on the server, if its token is that of one. */
export async function endSession() {
  const token = currentToken();
  if (token?.startsWith('podium_session_')) await api.post('/api/podium/oidc/sign-out', { body: { token } });
}
