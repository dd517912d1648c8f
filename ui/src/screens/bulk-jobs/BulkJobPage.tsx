import { Alert, Code, Group, ScrollArea, Stack, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Ban, TriangleAlert } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { useParams } from 'react-router';

import { api } from '../../api';
import { ActionButton, Confirm, Loaded, Page, Panel, TextLink, Time } from '../../components';
import { counted } from '../../format';
import { countsInWords, type BulkRequest, type Job } from '../../model/bulkJobs';
import { JobResults } from './JobResults';
import { doneOf, JobProgress, JobStatus, titleOf } from './JobStatus';

function optionsOf(request: BulkRequest) {
  const options = [
    request.latestDefinition && 'On the latest definition',
    request.resumeSubworkflowTasks === false && 'New runs replace failed sub-workflows',
    request.resetVariables && 'Resets the variables',
    request.triggerFailureWorkflow && 'Starts failure workflows',
  ];
  return options.filter(Boolean).join('. ');
}

function Fact({ name, children }: { name: string; children: ReactNode }) {
  return children ? (
    <div style={{ minWidth: 0 }}>
      <Text component="dt" size="xs" c="dimmed">
        {name}
      </Text>
      <Text component="dd" size="sm" className="wrap">
        {children}
      </Text>
    </div>
  ) : null;
}

function Summary({ job }: { job: Job }) {
  const { request, selected, status } = job;
  return (
    <Panel>
      <Stack p="sm" gap="sm">
        <Text size="sm" fw={600} role="status">
          {status === 'SELECTING'
            ? `Selecting runs: ${selected.toLocaleString()} so far. None is changed until all are selected.`
            : `${doneOf(job).toLocaleString()} of ${counted(selected, 'run')} done${selected ? `: ${countsInWords(job.counts)}` : ''}.`}
        </Text>
        <JobProgress job={job} size={10} />
        <Group component="dl" m={0} align="flex-start" style={{ gap: '8px 32px' }}>
          <Fact name="Created">
            <Time value={job.createTime} absolute />
          </Fact>
          <Fact name="Created by">{job.createdBy}</Fact>
          <Fact name="Ended">{job.endTime && <Time value={job.endTime} absolute />}</Fact>
          <Fact name="Canceled by">{job.canceledBy}</Fact>
          <Fact name="Rate">{request.ratePerSecond ? `${Number(request.ratePerSecond)} a second` : 'No limit'}</Fact>
          <Fact name="Options">{optionsOf(request)}</Fact>
          <Fact name="Reason">{request.reason}</Fact>
          <Fact name="Text">{request.freeText}</Fact>
        </Group>
        <dl style={{ margin: 0 }}>
          <Fact name="Query">
            <ScrollArea.Autosize mah={80} type="auto" viewportProps={{ tabIndex: 0 }}>
              {request.query ? <Code className="wrap">{request.query}</Code> : 'Every run'}
            </ScrollArea.Autosize>
          </Fact>
        </dl>
      </Stack>
    </Panel>
  );
}

function CancelDialog({ job, onClose }: { job: Job; onClose: () => void }) {
  return (
    <Confirm
      title="Cancel this job?"
      verb="Stop the job"
      danger
      disabled={job.status === 'COMPLETED' || job.status === 'FAILED'}
      onClose={onClose}
      onConfirm={() => api.post('/api/podium/bulk-jobs/{job_id}/cancel', { path: { job_id: job.id } })}
      done={({ status }: Job) =>
        status === 'CANCELED'
          ? 'The job is canceled.'
          : { message: 'The job stops after the runs that it is working on.', tone: 'busy' }
      }
    >
      <Text inherit>What it has done stays done. Runs that have not had their turn are left as they are.</Text>
      <Text inherit fw={600} role="status">
        {job.endTime ? `It has ended meanwhile as ${job.status.toLowerCase()}` : 'So far'}: {countsInWords(job.counts)}.
      </Text>
    </Confirm>
  );
}

export function BulkJobPage() {
  const { id = '' } = useParams();
  const [isCanceling, setCanceling] = useState(false);
  const query = useQuery({
    queryKey: ['bulk-job', id],
    queryFn: ({ signal }) => api.get('/api/podium/bulk-jobs/{job_id}', { path: { job_id: id }, signal }),
    refetchInterval: ({ state }) => (state.data && !state.data.endTime ? 1000 : false),
  });
  const job = query.data;
  return (
    <Page
      title={job ? titleOf(job) : 'Bulk job'}
      beside={job && <JobStatus job={job} />}
      description={
        <Text inherit className="wrap">
          <TextLink to="/bulk-jobs">Bulk jobs</TextLink> / <span className="mono">{id}</span>
        </Text>
      }
      actions={
        job && (
          <ActionButton
            Icon={Ban}
            needs="operate"
            whyNot={job.endTime ? 'The job has ended.' : job.status === 'CANCELING' && 'The job is being canceled.'}
            onClick={() => setCanceling(true)}
          >
            Cancel job
          </ActionButton>
        )
      }
    >
      <Loaded query={query}>
        {(job) => (
          <>
            {job.reason && (
              <Alert color="red" title="The job failed" icon={<TriangleAlert size={18} />} className="wrap">
                {job.reason}
              </Alert>
            )}
            <Summary job={job} />
            <JobResults key={job.id} job={job} />
            {isCanceling && <CancelDialog job={job} onClose={() => setCanceling(false)} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
