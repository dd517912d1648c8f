/** A handler as its form holds it. */

import { isJsonObject, parseJson, stringifyJson, type JsonObject, type Schemas } from '../../api';
import type { Handler } from './handlers';

export interface Draft {
  name: string;
  event: string;
  active: boolean;
  condition: string;
  evaluatorType: string;
  /** JSON text. */
  actions: string;
}

const task = { workflowId: '${workflowId}', taskRefName: '', output: {} };

export const ACTION_TEMPLATES: Record<Schemas['Action']['action'], JsonObject> = {
  start_workflow: { name: '', input: {} },
  complete_task: task,
  fail_task: { ...task, reasonForIncompletion: '' },
  terminate_workflow: { workflowId: '${workflowId}', terminationReason: '' },
  update_workflow_variables: { workflowId: '${workflowId}', variables: {} },
};

export const draftOf = (handler: Handler): Draft => ({
  name: handler.name ?? '',
  event: handler.event ?? '',
  active: handler.active ?? false,
  condition: handler.condition ?? '',
  evaluatorType: handler.evaluatorType ?? '',
  actions: stringifyJson(handler.actions ?? [], 2),
});

export function readActions(text: string): { value?: JsonObject[]; problem?: string } {
  try {
    const value = parseJson(text);
    return Array.isArray(value) && value.every(isJsonObject)
      ? { value }
      : { problem: 'This must be a JSON list of actions.' };
  } catch (error) {
    return { problem: `This is not JSON: ${(error as SyntaxError).message}` };
  }
}

/** Keeps the stored handler's fields that the form does not have. */
export const handlerOf = (draft: Draft, stored: Handler): JsonObject => ({
  ...stored,
  name: draft.name,
  event: draft.event,
  active: draft.active,
  condition: draft.condition.trim() ? draft.condition : undefined,
  evaluatorType: draft.evaluatorType || undefined,
  actions: readActions(draft.actions).value,
});
