import { Alert } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { CirclePause, Pause as PauseIcon, Rows3, Search, TriangleAlert } from 'lucide-react';
import { useState } from 'react';

import { api, serverNow } from '../../api';
import { ActionButton, Empty, FilterInput, Loaded, Page, Pager, Panel } from '../../components';
import { useUrlState } from '../../useUrlState';
import { counted } from '../../format';
import { PauseDialog, ResumeDialog } from './PauseDialogs';
import { queueName, rowsOf, type Named, type Pause, type Row } from './queues';
import { QueuesTable } from './QueuesTable';

const REFRESH_MS = 3000;
const MAX_NAMED = 10;

function Warnings({ rows }: { rows: Row[] }) {
  const paused = rows.filter((row) => row.pause);
  const unpolled = rows.filter((row) => row.health === 'unpolled');
  return (
    <>
      {paused.length > 0 && (
        <Alert
          color="violet"
          role="status"
          className="wrap"
          icon={<CirclePause size={18} />}
          title={`${counted(paused.length, 'queue')} ${paused.length === 1 ? 'is' : 'are'} paused`}
        >
          No task is handed out for {paused.slice(0, MAX_NAMED).map(queueName).join(', ')}
          {paused.length > MAX_NAMED && ', and others'}.
        </Alert>
      )}
      {unpolled.length > 0 && (
        <Alert
          color="red"
          icon={<TriangleAlert size={18} />}
          title={`Tasks wait in ${counted(unpolled.length, 'queue')} that nobody polls`}
        >
          No worker has asked for them in the last minute. Start one, or check that it polls this server with the same
          task type and domain, and is not stuck on a task.
        </Alert>
      )}
    </>
  );
}

export function QueuesPage() {
  const url = useUrlState();
  const [pausing, setPausing] = useState<{ queue?: Named }>();
  const [resuming, setResuming] = useState<Pause>();
  // Read apart from the counts, which can take too long just when a backlog makes a pause urgent.
  const pauses = useQuery({
    queryKey: ['paused-queues'],
    queryFn: ({ signal }) => api.get('/api/podium/paused-queues', { signal }),
    refetchInterval: REFRESH_MS,
  });
  const counts = useQuery({
    queryKey: ['queues'],
    // Judge a queue at the time of the fetch, so that a stale cached response raises no false alarm.
    queryFn: async ({ signal }) => ({ queues: await api.get('/api/podium/queues', { signal }), readAt: serverNow() }),
    refetchInterval: REFRESH_MS,
  });
  const rows = rowsOf(counts.data?.queues ?? [], pauses.data ?? [], counts.data?.readAt ?? 0);
  const wanted = url.get('name').toLowerCase();
  const shown = rows.filter(({ taskType, domain, queue }) =>
    [taskType, domain, queue?.lastWorkerId].some((each) => each?.toLowerCase().includes(wanted)),
  );
  const { start, size } = url.paging;
  return (
    <Page
      title="Queues"
      description="Tasks that wait for workers, and who polls for them."
      actions={
        <>
          <FilterInput
            label="Task type, domain or worker"
            w={220}
            leftSection={<Search size={14} />}
            value={url.get('name')}
            onChange={(name) => url.set({ name })}
          />
          <ActionButton Icon={PauseIcon} needs="operate" onClick={() => setPausing({})}>
            Pause a queue
          </ActionButton>
        </>
      }
    >
      <Loaded query={pauses}>
        {() => (
          <>
            {!pauses.error && <Loaded query={counts}>{() => null}</Loaded>}
            <Warnings rows={rows} />
            {(counts.data || shown.length > 0) && (
              <Panel>
                {shown.length ? (
                  <QueuesTable
                    rows={shown.slice(start, start + size)}
                    onPause={(queue) => setPausing({ queue })}
                    onResume={setResuming}
                  />
                ) : (
                  <Empty title={rows.length ? 'No queue matches' : 'No queues yet'} Icon={Rows3}>
                    A queue appears when a worker polls it, a task waits in it, or it is paused.
                  </Empty>
                )}
                <Pager total={shown.length} isStale={!counts.data} {...url.pager} />
              </Panel>
            )}
          </>
        )}
      </Loaded>
      {pausing && <PauseDialog {...pausing} rows={rows} onClose={() => setPausing(undefined)} />}
      {resuming && <ResumeDialog pause={resuming} rows={rows} onClose={() => setResuming(undefined)} />}
    </Page>
  );
}
