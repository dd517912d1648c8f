import { Anchor, NumberInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, type Schemas } from '../../api';
import { useRefusal } from '../../api/roles';
import { Confirm, TextLink } from '../../components';
import { runLink } from '../../links';
import { isOpen, type TaskRow } from '../../model/runTasks';
import { isRunOpen, type Run } from './useOutline';

const REFRESH_MS = 5000;

// A count can grow after the end: a call that was in flight is answered, or a started run goes on.
export function useRunTokens(run: Run) {
  const path = { workflow_id: run.workflowId };
  return useQuery({
    queryKey: ['tokens', run.workflowId, run.status],
    queryFn: ({ signal }) => api.get('/api/podium/workflows/{workflow_id}/tokens', { path, signal }),
    refetchInterval: ({ state }) => (isRunOpen(run) || !!state.data?.calls) && REFRESH_MS,
  }).data;
}

export function useTaskTokens(run: Run, row: TaskRow) {
  const hasCalls = !!useRunTokens(run)?.calls;
  return useQuery({
    enabled: hasCalls,
    queryKey: ['tokens', row.taskId, row.status],
    queryFn: ({ signal }) => api.get('/api/podium/tasks/{task_id}/tokens', { path: { task_id: row.taskId }, signal }),
    refetchInterval: isOpen(row) && REFRESH_MS,
  }).data;
}

export function tokensInWords(counts?: Schemas['TokenCounts']) {
  if (!counts?.calls) return undefined;
  const [total, prompt, completion] = [counts.totalTokens, counts.promptTokens, counts.completionTokens];
  return `${total.toLocaleString()} (${prompt.toLocaleString()} prompt, ${completion.toLocaleString()} completion)`;
}

/** Of the budgets that limit a run, the one with the least left. */
export function TokenBudget({ run, budgets }: { run: Run; budgets: Schemas['BudgetView'][] }) {
  const [isChanging, setChanging] = useState(false);
  const refusal = useRefusal('operate');
  const budget = budgets.reduce((least, each) => (left(each) < left(least) ? each : least));
  return (
    <span>
      {budget.tokenBudget.toLocaleString()}, {left(budget) > 0 ? `${left(budget).toLocaleString()} left` : 'used up'}{' '}
      {budget.workflowId === run.workflowId ? (
        !refusal && (
          <Anchor component="button" inherit aria-label="Change the token budget" onClick={() => setChanging(true)}>
            Change
          </Anchor>
        )
      ) : (
        <TextLink to={runLink(budget.workflowId)}>Set on a run above</TextLink>
      )}
      {isChanging && <BudgetDialog budget={budget} onClose={() => setChanging(false)} />}
    </span>
  );
}

const left = (budget: Schemas['BudgetView']) => budget.tokenBudget - budget.totalTokens;

function BudgetDialog({ budget, onClose }: { budget: Schemas['BudgetView']; onClose: () => void }) {
  const [tokens, setTokens] = useState<string | number>(budget.tokenBudget);
  const path = { workflow_id: budget.workflowId };
  const body = { tokenBudget: Number(tokens) };
  return (
    <Confirm
      title="Change the token budget?"
      verb="Change"
      disabled={body.tokenBudget < 1}
      onClose={onClose}
      onConfirm={() => api.put('/api/podium/workflows/{workflow_id}/token-budget', { path, body })}
      done={() => 'The token budget was changed.'}
    >
      This run and those under it have used {budget.totalTokens.toLocaleString()} tokens. If it has failed, retry it
      afterwards.
      <NumberInput
        label="Token budget"
        value={tokens}
        onChange={setTokens}
        allowDecimal={false}
        allowNegative={false}
        hideControls
        data-autofocus
      />
    </Confirm>
  );
}
