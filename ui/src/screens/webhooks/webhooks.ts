import { api, parseJson, stringifyJson, type Schemas } from '../../api';
import type { Stored } from '../../definitions/useSave';

export type Webhook = Schemas['WebhookView'];

export const SCHEMES: Record<string, string> = { standard: 'Standard Webhooks', github: 'GitHub' };

export const textOf = ({ url, scheme }: Pick<Webhook, 'url' | 'scheme'>) =>
  stringifyJson({ url: url || undefined, scheme }, 2);

export async function readWebhook(name: string): Promise<Stored> {
  const { text, etag } = await api.getTagged('/api/podium/webhooks/{name}', { path: { name } });
  return { text: textOf(parseJson(text) as Webhook), etag };
}

/** Where a sender calls an incoming webhook. */
export const addressOf = (name: string) =>
  new URL(`api/podium/webhooks/${encodeURIComponent(name)}`, location.href).href;

/** The server would show a secret of its own making in only one answer, which can be lost. */
export const newSecret = () => `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;
