/** What a workflow's definition says about its input. */

import { api, ApiError, isJsonObject, stringifyJson, type JsonObject } from '../../../api';
import type { FormSource } from '../../../forms';

export interface InputForm {
  schema?: JsonObject;
  names: string[];
  /** Each key of the `inputTemplate`, with its JSON. */
  template: [string, string][];
  isEnforced: boolean;
  /** The name of a schema that the definition refers to, and that is not registered. */
  missingSchema?: string;
}

async function readSchema(given: JsonObject): Promise<Pick<InputForm, 'schema' | 'missingSchema'>> {
  if (/^(AVRO|PROTOBUF)$/i.test(String(given.type))) return {};
  if (isJsonObject(given.data) && Object.keys(given.data).length) return { schema: given.data };
  const { name } = given;
  if (!name || typeof name !== 'string') return {};
  try {
    const version = Number(given.version) > 0 ? Number(given.version) : undefined;
    const { data, type } = await api.get('/api/schema/{name}', { path: { name }, query: { version } });
    return await readSchema({ data, type });
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return { missingSchema: name };
    throw error;
  }
}

export async function readInputForm(name: string, version: number): Promise<InputForm> {
  const definition = await api.get('/api/podium/workflow-definitions/{name}', { path: { name }, query: { version } });
  return {
    ...(await readSchema(definition.inputSchema ?? {})),
    names: (definition.inputParameters ?? []).filter((each) => typeof each === 'string'),
    template: Object.entries(definition.inputTemplate ?? {}).map(([key, value]) => [key, stringifyJson(value)]),
    isEnforced: definition.enforceSchema !== false,
  };
}

export const sourceOf = (form?: InputForm): FormSource => ({
  schema: form?.schema,
  names: form?.names,
  fallbacks: new Map(form?.template),
});
