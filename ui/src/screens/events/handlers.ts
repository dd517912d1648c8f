/** Reading handlers and their health. */

import { useQuery } from '@tanstack/react-query';

import { api, parseJson, stringifyJson, type Schemas } from '../../api';
import { nullIfMissing, type Stored } from '../../definitions/useSave';

export type Handler = Schemas['EventHandler'];
export type Health = Schemas['HandlerHealth'];

export async function readHandler(name: string): Promise<Stored> {
  const { text, etag } = await api.getTagged('/api/event/handler/{name}', { path: { name } });
  return { text: stringifyJson(parseJson(text), 2), etag };
}

/** For a dialog: never from the cache, and null once the handler has been removed. */
export const useHealth = (name: string) =>
  useQuery({
    queryKey: ['handler-health', name],
    queryFn: ({ signal }) => nullIfMissing(api.get('/api/podium/handlers/{name}', { path: { name }, signal })),
    gcTime: 0,
    refetchInterval: 3000,
  });

/** Podium stores the messages of these events. Those of any other stay at their broker until a handler is active. */
export const isStoredEvent = (event: string) => /^(conductor|webhook):/.test(event);

export const describeActions = (handler?: Handler) =>
  handler?.actions
    ?.map((action) => {
      const target = action.start_workflow?.name ?? (action.complete_task ?? action.fail_task)?.taskRefName;
      return [action.action.replaceAll('_', ' '), target].filter(Boolean).join(' ');
    })
    .join(', ');
