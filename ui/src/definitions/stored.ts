/** Loads definitions for editing. The server stores every default, so these queries remove the defaults again. */

import { queryOptions, type QueryClient } from '@tanstack/react-query';
import { parseTree } from 'jsonc-parser';

import { api } from '../api';
import { ANYTHING, Shape, type Schema } from '../editor/schema';
import { formatJson, type Omissions } from '../editor/text';
import { schemaQuery, versionsQuery } from './queries';
import type { Stored } from './useSave';

const SET_BY_SERVER = ['createTime', 'updateTime'];
const SHOWN_IN_WORKFLOWS = ['version', 'type'];
// Always shown, because their defaults surprise people.
const SHOWN_IN_TASK_DEFS = [
  'retryCount',
  'retryLogic',
  'retryDelaySeconds',
  'timeoutSeconds',
  'responseTimeoutSeconds',
];

function defaultsOf(shape: Shape, alwaysShown: string[]): Omissions {
  return {
    omits: (key, source) => !alwaysShown.includes(key) && source === JSON.stringify(shape.member(key).get('default')),
    inside: (key) => defaultsOf(shape.member(key), alwaysShown),
  };
}

/** Removes the fields that have their default values, except those in `alwaysShown`. */
function editable(text: string, schema: Schema, alwaysShown: string[]): string {
  const tree = parseTree(text);
  const { omits, inside } = defaultsOf(new Shape(schema, ANYTHING), alwaysShown);
  const omissions: Omissions = { omits: (key, source) => SET_BY_SERVER.includes(key) || omits(key, source), inside };
  return tree ? formatJson(text, tree, omissions) : text;
}

export async function readWorkflow(client: QueryClient, name: string, version: number): Promise<Stored> {
  const [{ text, etag }, schema] = await Promise.all([
    api.getTagged('/api/podium/workflow-definitions/{name}', { path: { name }, query: { version } }),
    client.ensureQueryData(schemaQuery('workflow')),
  ]);
  return { text: editable(text, schema, SHOWN_IN_WORKFLOWS), etag };
}

export async function readTaskDef(client: QueryClient, name: string): Promise<Stored> {
  const [{ text, etag }, schema] = await Promise.all([
    api.getTagged('/api/metadata/taskdefs/{name}', { path: { name } }),
    client.ensureQueryData(schemaQuery('task')),
  ]);
  return { text: editable(text, schema, SHOWN_IN_TASK_DEFS), etag };
}

export const workflowTextQuery = (name: string, version: number) =>
  queryOptions({
    queryKey: ['definitions', 'text', name, version],
    queryFn: async ({ client }) => {
      // A deletion refetches every query before the screen has navigated away from the deleted version.
      if (client.getQueryData(versionsQuery(name).queryKey)?.every((each) => each.version !== version)) {
        throw new Error(`Version ${version} has been deleted.`);
      }
      return readWorkflow(client, name, version);
    },
  });

export const taskDefTextQuery = (name: string) =>
  queryOptions({ queryKey: ['task-definitions', 'text', name], queryFn: ({ client }) => readTaskDef(client, name) });
