/** The server's API, typed by its OpenAPI description. */

import { noteServerTime } from './clock';
import { isJsonObject, parseJson, stringifyJson } from './json';
import { serverUrl } from './namespace';
import type { components, paths } from './schema';
import { currentToken, tokenRefused } from './token';

export type Schemas = components['schemas'];

/** `status` is 0 if there was no response. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly body?: Schemas['ErrorResponse'],
  ) {
    super(message);
  }
}

/** Whether a request that failed with this error may have taken effect, since no answer says otherwise. */
export const isUnanswered = (error: unknown) => error instanceof ApiError && [0, 502, 503, 504].includes(error.status);

const READ_TIMEOUT_MS = 60_000;
const CHANGE_TIMEOUT_MS = 30_000;

type Method = 'get' | 'post' | 'put' | 'delete';
type PathOf<M extends Method> = { [P in keyof paths]: paths[P] extends Record<M, object> ? P : never }[keyof paths];
type Content<T> = T extends { content: infer C } ? C[keyof C] : undefined;

type ResponseBody<Op> = Op extends { responses: infer R } ? Content<R[keyof R & (200 | 201 | 202 | 204)]> : never;

type Options<Op> = (Op extends { parameters: { path: infer P } } ? { path: P } : { path?: never }) & {
  query?: Op extends { parameters: { query?: infer Q } } ? Q : never;
  body?: Op extends { requestBody?: infer B } ? Content<NonNullable<B>> : never;
  /** JSON text to send as it is, in place of `body`. */
  rawBody?: string;
  /** The ETag of the item to replace, or null if it must not exist yet. On a mismatch the response is a 412. */
  expects?: string | null;
  /** Sent as the `Idempotency-Key` header. */
  idempotencyKey?: string;
  signal?: AbortSignal;
};

type Arguments<Op> = Op extends { parameters: { path: object } } ? [Options<Op>] : [Options<Op>?];

interface Request {
  path?: object;
  query?: unknown;
  body?: unknown;
  rawBody?: string;
  expects?: string | null;
  idempotencyKey?: string;
  signal?: AbortSignal;
}

function urlOf(template: string, { path = {}, query }: Request) {
  const variables = new Map(Object.entries(path));
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query ?? {})) {
    for (const value of [values].flat()) if (value != null) search.append(name, String(value));
  }
  const filled = template.replace(/\{(\w+)\}/g, (_, name: string) => encodeURIComponent(variables.get(name)));
  // Namespaces are listed and managed outside the page's own, which may not exist.
  const base = template.startsWith('/api/podium/namespaces') ? serverUrl() : '.';
  return `${base}${filled}${search.size ? `?${search}` : ''}`;
}

async function send(method: Method, template: string, request: Request = {}) {
  const token = currentToken();
  const body = request.rawBody ?? (request.body === undefined ? undefined : stringifyJson(request.body));
  const timeoutMs = method === 'get' ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS;
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  request.signal?.throwIfAborted();
  request.signal?.addEventListener('abort', () => controller.abort());
  let response, text;
  try {
    response = await fetch(urlOf(template, request), {
      method: method.toUpperCase(),
      headers: {
        // A value of many megabytes would freeze the page, so the server sends a note in its place.
        'Podium-Large-Values': 'omit',
        ...(token && { 'X-Authorization': token }),
        ...(body && { 'Content-Type': 'application/json' }),
        ...(request.expects && { 'If-Match': request.expects }),
        ...(request.expects === null && { 'If-None-Match': '*' }),
        ...(request.idempotencyKey && { 'Idempotency-Key': request.idempotencyKey }),
      },
      body,
      signal: controller.signal,
    });
    text = await response.text();
  } catch (error) {
    if (request.signal?.aborted) throw error;
    if (controller.signal.aborted) throw new ApiError(0, `The server did not answer in ${timeoutMs / 1000} seconds.`);
    throw new ApiError(0, 'The server did not answer. Check that it is running and can be reached.');
  } finally {
    clearTimeout(timer);
  }
  const time = response.headers.get('Podium-Time');
  if (time) noteServerTime(Number(time));
  const isJson = Boolean(text && response.headers.get('Content-Type')?.includes('json'));
  if (response.ok) {
    // A proxy that compresses a response marks its ETag as weak, and If-Match accepts no weak ETag.
    const etag = response.headers.get('ETag')?.replace(/^W\//, '');
    return { text, isJson, etag, warning: /"(.*)"/.exec(response.headers.get('Warning') ?? '')?.[1] };
  }

  if (response.status === 401 && template !== '/api/token' && token === currentToken()) tokenRefused();
  const problem = isJson ? parseJson(text) : undefined;
  if (isJsonObject(problem) && typeof problem.message === 'string') {
    throw new ApiError(response.status, problem.message, problem as Schemas['ErrorResponse']);
  }
  throw new ApiError(response.status, `The server answered with the status ${response.status}.`);
}

function caller<M extends Method>(method: M) {
  return async <P extends PathOf<M>>(template: P, ...[options]: Arguments<paths[P][M]>) => {
    const { text, isJson } = await send(method, template, options as Request);
    return (isJson ? parseJson(text) : text || undefined) as ResponseBody<paths[P][M]>;
  };
}

export const api = {
  get: caller('get'),
  post: caller('post'),
  put: caller('put'),
  delete: caller('delete'),
  /** Like `put`, but returns the text of the response's `Warning` header. */
  putForWarning: async <P extends PathOf<'put'>>(template: P, ...[options]: Arguments<paths[P]['put']>) =>
    (await send('put', template, options as Request)).warning,
  /** Returns the body unparsed, which preserves the order of keys that look like numbers. */
  getText: async <P extends PathOf<'get'>>(template: P, ...[options]: Arguments<paths[P]['get']>) =>
    (await send('get', template, options as Request)).text,
  /** Like `getText`, and also returns the ETag to pass as `expects`. */
  getTagged: <P extends PathOf<'get'>>(template: P, ...[options]: Arguments<paths[P]['get']>) =>
    send('get', template, options as Request),
};
