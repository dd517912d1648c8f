import { Checkbox, Group, Text, UnstyledButton } from '@mantine/core';
import { ArrowDown, ArrowUp, CornerDownRight } from 'lucide-react';

import type { Schemas } from '../../api';
import { Aside, DataTable, Duration, RunLink, StatusBadge, TextLink, Time, useNow } from '../../components';
import { runLink } from '../../links';
import { causeIn } from '../../model/reasons';

export type Run = Schemas['WorkflowSummary'];

function causeOf({ reasonForIncompletion: reason, failedReferenceTaskNames: tasks }: Run) {
  const cause = reason && causeIn(reason);
  if (cause === reason) return reason;
  // Of several failed tasks, the summary does not say which one ended the run.
  return [!tasks.includes(',') && tasks, cause].filter(Boolean).join(': ');
}

function Elapsed({ since }: { since: string }) {
  return <Duration ms={useNow() - Date.parse(since)} />;
}

interface Props {
  runs: Run[];
  /** The rows belong to the previous filters, so they cannot be selected. */
  isStale: boolean;
  isSelected: (id: string) => boolean;
  onSelect: (ids: string[], isOn: boolean) => void;
  /** Such as "startTime:DESC". */
  sort: string;
  onSort: (sort: string) => void;
}

export function RunsTable({ runs, isStale, isSelected, onSelect, sort, onSort }: Props) {
  const ids = runs.map((run) => run.workflowId);
  const count = ids.filter(isSelected).length;

  function sortable(name: string, field: string) {
    const isDown = sort === `${field}:DESC`;
    const Arrow = isDown ? ArrowDown : ArrowUp;
    const heading = (
      <UnstyledButton fz="inherit" fw="inherit" onClick={() => onSort(`${field}:${isDown ? 'ASC' : 'DESC'}`)}>
        {name}{' '}
        {sort.startsWith(field) && <Arrow size={11} role="img" aria-label={isDown ? 'descending' : 'ascending'} />}
      </UnstyledButton>
    );
    return { name, heading };
  }

  return (
    <DataTable
      label="Runs"
      rows={runs}
      keyOf={(run) => run.workflowId}
      columns={[
        {
          name: 'Select',
          width: 40,
          heading: (
            <Checkbox
              size="xs"
              disabled={isStale}
              aria-label="Select this page"
              checked={count === runs.length}
              indeterminate={count > 0 && count < runs.length}
              onChange={() => onSelect(ids, count < runs.length)}
            />
          ),
          cell: (run) => (
            <Checkbox
              size="xs"
              disabled={isStale}
              aria-label={`Select ${run.workflowId}`}
              checked={isSelected(run.workflowId)}
              onChange={(event) => onSelect([run.workflowId], event.currentTarget.checked)}
            />
          ),
        },
        { name: 'Status', width: 130, cell: (run) => <StatusBadge status={run.status} /> },
        {
          name: 'Workflow',
          cell: (run) => (
            <>
              <Group gap={6} wrap="nowrap">
                {run.parentWorkflowId && (
                  <CornerDownRight size={13} role="img" aria-label="Sub-workflow" style={{ flex: 'none' }} />
                )}
                <TextLink to={runLink(run.workflowId)} title={run.workflowType} fw={500} truncate>
                  {run.workflowType}
                </TextLink>
                <Text span size="xs" c="dimmed">
                  v{run.version}
                </Text>
              </Group>
              <Aside>{causeOf(run)}</Aside>
            </>
          ),
        },
        { name: 'Id', width: 122, cell: (run) => <RunLink id={run.workflowId} /> },
        { name: 'Correlation id', width: '15%', cell: (run) => run.correlationId },
        { ...sortable('Started', 'startTime'), width: 200, cell: (run) => <Time value={run.startTime} absolute /> },
        {
          ...sortable('Duration', 'executionTime'),
          width: 112,
          right: true,
          cell: (run) =>
            run.endTime || !run.startTime ? <Duration ms={run.executionTime} /> : <Elapsed since={run.startTime} />,
        },
      ]}
    />
  );
}
