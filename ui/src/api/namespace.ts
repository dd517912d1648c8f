/**
 * The page's namespace, which is in its path: `/ns/<name>/`. Going to another loads a new page, so nothing in memory
 * crosses over. The path is read at each call, because it changes when a sign-in returns.
 */

export const DEFAULT_NAMESPACE = 'default';

const PAGE = /(?:\/ns\/([^/]+))?\/[^/]*$/;

/** Undefined at the server's own address. */
export const namespaceInUrl = () => PAGE.exec(location.pathname)?.[1];

export const currentNamespace = () => namespaceInUrl() ?? DEFAULT_NAMESPACE;

/** The server's address, with any path that a proxy adds, and no slash at the end. */
export const serverUrl = () => location.origin + location.pathname.replace(PAGE, '');

export const consoleUrl = (namespace: string, route = '/') =>
  `${serverUrl()}${namespace === DEFAULT_NAMESPACE ? '' : `/ns/${namespace}`}/#${route}`;
