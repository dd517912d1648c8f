import { Group, NativeSelect } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Ban, CircleAlert, CircleCheck, CircleX, Clock, CornerDownRight, SearchX, SkipForward } from 'lucide-react';

import { api, type Schemas } from '../../api';
import { DataTable, Empty, FilterInput, Loaded, Pager, Panel, RunLink, StatusBadge, ToneBadge } from '../../components';
import { ACTION_WORDS, outcomeCounts, OUTCOMES, type Job, type Outcome } from '../../model/bulkJobs';
import { useUrlState } from '../../useUrlState';

const ICONS = {
  APPLIED: CircleCheck,
  COVERED: CornerDownRight,
  SKIPPED: SkipForward,
  REFUSED: CircleAlert,
  FAILED: CircleX,
  PENDING: Clock,
  CANCELED: Ban,
};

/** The runs of a page as they are now, since one that was retried may have failed again. */
function useRuns(results: Schemas['BulkResultView'][] = []) {
  const ids = results.map((each) => each.workflowId);
  const runs = useQuery({
    queryKey: ['bulk-job-runs', ids],
    queryFn: ({ signal }) =>
      api.get('/api/workflow/search', { query: { query: `workflowId IN (${ids.join()})`, size: ids.length }, signal }),
    enabled: ids.length > 0,
    placeholderData: keepPreviousData,
    refetchInterval: 3000,
  });
  // A status that cannot be refreshed is not shown, as the column says "now".
  return new Map((runs.error ? [] : runs.data?.results)?.map((run) => [run.workflowId, run]));
}

export function JobResults({ job }: { job: Job }) {
  const url = useUrlState();
  const outcomes = Object.keys(OUTCOMES) as Outcome[];
  const outcome = outcomes.find((each) => each === url.get('outcome'));
  const query = { outcome, workflowId: url.get('run') || undefined, ...url.paging };
  const found = useQuery({
    // The results change only when the job's counts do.
    queryKey: ['bulk-job-results', job.id, query, job.counts],
    queryFn: ({ signal }) =>
      api.get('/api/podium/bulk-jobs/{job_id}/results', { path: { job_id: job.id }, query, signal }),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const runs = useRuns(found.data?.results);
  const counts = new Map(outcomeCounts(job.counts).map((each) => [each.outcome, each.count]));
  const detailOf = ({ outcome, detail }: Schemas['BulkResultView']) =>
    detail ?? (outcome === 'APPLIED' ? `${ACTION_WORDS[job.request.action].past}.` : OUTCOMES[outcome].meaning);
  return (
    <Panel
      title="Results"
      actions={
        <Group gap="xs">
          <FilterInput label="Run id" w={150} value={url.get('run')} onChange={(run) => url.set({ run })} />
          <NativeSelect
            size="xs"
            aria-label="Outcome"
            value={outcome ?? ''}
            onChange={(event) => url.set({ outcome: event.currentTarget.value })}
            data={[
              { value: '', label: 'Any outcome' },
              ...outcomes.map((value) => ({
                value,
                label: `${OUTCOMES[value].label} (${(counts.get(value) ?? 0).toLocaleString()})`,
              })),
            ]}
          />
        </Group>
      }
    >
      <Loaded query={found}>
        {({ totalHits, results }) => (
          <>
            {results.length ? (
              <DataTable
                label="Results"
                rows={results}
                keyOf={(result) => result.workflowId}
                columns={[
                  {
                    name: 'Outcome',
                    width: 120,
                    cell: ({ outcome }) => (
                      <ToneBadge tone={OUTCOMES[outcome].tone} Icon={ICONS[outcome]}>
                        {OUTCOMES[outcome].label}
                      </ToneBadge>
                    ),
                  },
                  { name: 'Run', width: 126, cell: (result) => <RunLink id={result.workflowId} /> },
                  { name: 'Workflow', width: '18%', cell: (result) => runs.get(result.workflowId)?.workflowType },
                  {
                    name: 'Status now',
                    width: 130,
                    cell: (result) => {
                      const run = runs.get(result.workflowId);
                      return run && <StatusBadge status={run.status} />;
                    },
                  },
                  { name: 'Detail', wraps: true, cell: detailOf },
                ]}
              />
            ) : (
              <Empty title={job.selected ? 'No result matches' : 'No run matched'} Icon={SearchX} />
            )}
            <Pager total={totalHits} isStale={found.isPlaceholderData} {...url.pager} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
