import { NativeSelect, Stack } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Layers } from 'lucide-react';

import { api } from '../../api';
import { Aside, DataTable, Empty, Loaded, Page, Pager, Panel, statusStyle, TextLink, Time } from '../../components';
import { bulkJobLink } from '../../links';
import { countsInWords, type Job } from '../../model/bulkJobs';
import { useUrlState } from '../../useUrlState';
import { JobProgress, JobStatus, titleOf } from './JobStatus';

const STATUSES: Job['status'][] = ['SELECTING', 'RUNNING', 'CANCELING', 'COMPLETED', 'CANCELED', 'FAILED'];

export function BulkJobsPage() {
  const url = useUrlState();
  const status = STATUSES.find((each) => each === url.get('status'));
  const jobs = useQuery({
    queryKey: ['bulk-jobs', status, url.paging],
    queryFn: ({ signal }) => api.get('/api/podium/bulk-jobs', { query: { status, ...url.paging }, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: 3000,
  });
  return (
    <Page
      title="Bulk jobs"
      description="Actions on many runs. The server carries them out, even if you close this page."
      actions={
        <NativeSelect
          size="xs"
          aria-label="Status"
          value={status ?? ''}
          onChange={(event) => url.set({ status: event.currentTarget.value })}
          data={[
            { value: '', label: 'Any status' },
            ...STATUSES.map((value) => ({ value, label: statusStyle(value).label })),
          ]}
        />
      }
    >
      <Loaded query={jobs}>
        {({ totalHits, results }) => (
          <Panel>
            {results.length ? (
              <DataTable
                label="Bulk jobs"
                rows={results}
                keyOf={(job) => job.id}
                columns={[
                  { name: 'Status', width: 168, cell: (job) => <JobStatus job={job} /> },
                  {
                    name: 'Job',
                    cell: (job) => (
                      <>
                        <TextLink to={bulkJobLink(job.id)} fw={500}>
                          {titleOf(job)}
                        </TextLink>
                        <Aside>
                          {[job.request.freeText && `“${job.request.freeText}”`, job.request.query]
                            .filter(Boolean)
                            .join(' in ') || 'Every run'}
                        </Aside>
                      </>
                    ),
                  },
                  {
                    name: 'Results',
                    width: '28%',
                    wraps: true,
                    cell: (job) => (
                      <Stack gap={4}>
                        {job.reason ?? (countsInWords(job.counts) || 'No run matched')}
                        <JobProgress job={job} size={4} />
                      </Stack>
                    ),
                  },
                  { name: 'Created', width: 110, cell: (job) => <Time value={job.createTime} /> },
                  { name: 'By', width: '12%', cell: (job) => job.createdBy },
                ]}
              />
            ) : (
              <Empty title={status ? 'No bulk job matches' : 'No bulk jobs'} Icon={Layers}>
                <TextLink to="/runs">Select runs and choose an action to start one</TextLink>
              </Empty>
            )}
            <Pager total={totalHits} isStale={jobs.isPlaceholderData} {...url.pager} />
          </Panel>
        )}
      </Loaded>
    </Page>
  );
}
