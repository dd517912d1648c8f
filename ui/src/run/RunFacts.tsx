import { Anchor } from '@mantine/core';
import { Link } from 'react-router';

import { Copy, Duration, Time } from '../components';
import { definitionLink, runsLink } from '../links';
import { Facts } from './Facts';
import { taskLink } from './taskLink';
import type { Run } from './useOutline';

export function RunFacts({ run, now }: { run: Run; now: number }) {
  const { workflowId, correlationId, parentWorkflowId, endTime } = run;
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
        Version: (
          <Anchor component={Link} to={definitionLink(run.workflowName, run.workflowVersion)}>
            v{run.workflowVersion}
          </Anchor>
        ),
        Started: <Time value={run.startTime} absolute />,
        Ended: endTime && <Time value={endTime} absolute />,
        Duration: <Duration ms={(endTime || now) - run.startTime} />,
        'Correlation id': correlationId && (
          <Anchor component={Link} to={runsLink({ correlationId })} className="clip" title={correlationId}>
            {correlationId}
          </Anchor>
        ),
        Priority: run.priority,
        'Started by': run.createdBy && <span className="clip">{run.createdBy}</span>,
        'Sub-workflow of': parentWorkflowId && (
          <Anchor component={Link} to={taskLink(parentWorkflowId, run.parentWorkflowTaskId)}>
            Parent run
          </Anchor>
        ),
      }}
    />
  );
}
