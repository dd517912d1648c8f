/** The server stores a definition with every default filled in. These give back what a person would write. */

import { queryOptions } from '@tanstack/react-query';
import { parseTree } from 'jsonc-parser';

import { api } from '../api';
import { ANYTHING, Shape, type Schema } from '../editor/schema';
import { layOut, type Omissions } from '../editor/text';
import { schemaQuery, versionsQuery } from './queries';

/** A text to edit. One that the server has also says which definition it is, and has its ETag. */
export interface Stored {
  text: string;
  id?: string;
  etag?: string;
}

const SET_BY_SERVER = ['createTime', 'updateTime'];
const OF_WORKFLOWS = ['version', 'type'];
// Their defaults surprise people.
const OF_TASK_DEFS = ['retryCount', 'retryLogic', 'retryDelaySeconds', 'timeoutSeconds', 'responseTimeoutSeconds'];

function defaultsOf(shape: Shape, kept: string[]): Omissions {
  return {
    omits: (key, source) => !kept.includes(key) && source === JSON.stringify(shape.member(key).get('default')),
    inside: (key) => defaultsOf(shape.member(key), kept),
  };
}

/** The fields in `kept` stay even at their defaults. */
function editable(text: string, schema: Schema, kept: string[]): string {
  const tree = parseTree(text);
  const { omits, inside } = defaultsOf(new Shape(schema, ANYTHING), kept);
  const omissions: Omissions = { omits: (key, source) => SET_BY_SERVER.includes(key) || omits(key, source), inside };
  return tree ? layOut(text, tree, omissions) : text;
}

export const workflowTextQuery = (name: string, version: number) =>
  queryOptions({
    queryKey: ['definitions', 'text', name, version],
    queryFn: async ({ client }): Promise<Stored> => {
      // Everything on screen is read again after a deletion, before the screen has caught up with it.
      if (client.getQueryData(versionsQuery(name).queryKey)?.every((each) => each.version !== version)) {
        throw new Error(`Version ${version} has been deleted.`);
      }
      const [{ text, etag }, schema] = await Promise.all([
        api.getTagged('/api/metadata/workflow/{name}', { path: { name }, query: { version } }),
        client.ensureQueryData(schemaQuery('workflow')),
      ]);
      return { text: editable(text, schema, OF_WORKFLOWS), id: `${version} ${name}`, etag };
    },
  });

export const taskDefTextQuery = (name: string) =>
  queryOptions({
    queryKey: ['task-definitions', 'text', name],
    queryFn: async ({ client }): Promise<Stored> => {
      const [{ text, etag }, schema] = await Promise.all([
        api.getTagged('/api/metadata/taskdefs/{name}', { path: { name } }),
        client.ensureQueryData(schemaQuery('task')),
      ]);
      return { text: editable(text, schema, OF_TASK_DEFS), id: name, etag };
    },
  });
