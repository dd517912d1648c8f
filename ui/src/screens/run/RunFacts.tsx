import { Copy, Duration, Time, TextLink } from '../../components';
import { definitionLink, runLink, runsLink, taskLink } from '../../links';
import { Facts } from './Facts';
import { TokenBudget, tokensInWords, useRunTokens } from './Tokens';
import type { Run } from './useOutline';

export function RunFacts({ run, now }: { run: Run; now: number }) {
  const { workflowId, correlationId, parentWorkflowId, failureWorkflowId, endTime } = run;
  const tokens = useRunTokens(run);
  return (
    <Facts
      inRow
      of={{
        Id: (
          <>
            <span className="mono">{workflowId}</span>
            <Copy text={workflowId} what="the run's id" />
          </>
        ),
        Version: <TextLink to={definitionLink(run.workflowName, run.workflowVersion)}>v{run.workflowVersion}</TextLink>,
        Started: <Time value={run.startTime} absolute />,
        Ended: endTime && <Time value={endTime} absolute />,
        Duration: <Duration ms={(endTime || now) - run.startTime} />,
        'Correlation id': correlationId && (
          <TextLink to={runsLink({ correlationId })} className="clip" title={correlationId}>
            {correlationId}
          </TextLink>
        ),
        Tokens: tokensInWords(tokens),
        'Token budget': tokens?.budgets.length && <TokenBudget run={run} budgets={tokens.budgets} />,
        Priority: run.priority,
        'Started by': run.createdBy && <span className="clip">{run.createdBy}</span>,
        'Failure workflow': failureWorkflowId && <TextLink to={runLink(failureWorkflowId)}>Its run</TextLink>,
        'Sub-workflow of': parentWorkflowId && (
          <TextLink to={taskLink(parentWorkflowId, run.parentWorkflowTaskId ?? '')}>Parent run</TextLink>
        ),
      }}
    />
  );
}
