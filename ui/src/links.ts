/** Addresses inside the console. */

export const runLink = (id: string) => `/runs/${encodeURIComponent(id)}`;

export const definitionLink = (name: string, version?: number) =>
  `/definitions/${encodeURIComponent(name)}${version === undefined ? '' : `?version=${version}`}`;

/** `status` may list several, joined by commas. */
export const runsLink = (filters: {
  name?: string;
  version?: string;
  status?: string;
  correlationId?: string;
  since?: string;
}) => `/runs?${new URLSearchParams(filters)}`;
