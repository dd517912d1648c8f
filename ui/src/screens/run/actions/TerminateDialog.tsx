import { Checkbox, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, type Schemas } from '../../../api';
import { Confirm, Loaded, RunLink, type Notice } from '../../../components';
import { counted } from '../../../format';
import { isRunOpen, type Run } from '../useOutline';
import { Fields, Warning, type DialogProps } from './parts';
import { whyNotTerminate } from './refusals';
import { outcome, useRunAction } from './useRunAction';

export function useTree({ workflowId, status }: Run, enabled = true) {
  return useQuery({
    queryKey: ['tree', workflowId, status],
    queryFn: ({ signal }) =>
      api.get('/api/podium/workflows/{workflow_id}/tree', { path: { workflow_id: workflowId }, signal }),
    enabled,
    refetchInterval: 5000,
  });
}

export function TerminateDialog({ outline: { run, definition }, onClose }: DialogProps) {
  const { send, isSent, isUncertain } = useRunAction(run);
  const tree = useTree(run);
  const [text, setText] = useState('');
  const [isWholeTree, setWholeTree] = useState(!!whyNotTerminate(run));
  const [triggerFailureWorkflow, setTriggers] = useState(false);
  // Nobody may cut the finally tasks short by a dialog that they opened for a first termination.
  const [wasTerminating] = useState(run.isTerminating);
  const path = { workflow_id: run.workflowId };
  const reason = text.trim() || undefined;
  const obstacle =
    !isSent &&
    !isWholeTree &&
    (whyNotTerminate(run) ||
      (run.isTerminating && !wasTerminating && 'Someone else has terminated the run. Its finally tasks are running.'));

  async function terminate(idempotencyKey: string): Promise<Notice> {
    if (isWholeTree) {
      const request = { path, body: { reason }, idempotencyKey };
      const { result, status } = await send(() =>
        api.post('/api/podium/workflows/{workflow_id}/terminate-tree', request),
      );
      if (!result.finished) return { message: 'The tree is being terminated. Some runs are still open.', tone: 'busy' };
      return outcome(
        'The open runs of the tree were terminated.',
        status,
        'TERMINATED',
        'COMPLETED',
        'FAILED',
        'TIMED_OUT',
      );
    }
    const request = { path, query: { reason, triggerFailureWorkflow }, idempotencyKey };
    const { status } = await send(() => api.delete('/api/workflow/{workflow_id}', request));
    if (status === 'RUNNING' && (run.cleansUp || run.isTerminating)) {
      return { message: 'The termination was accepted. The run is still running.', tone: 'busy' };
    }
    return outcome('The run was terminated.', status, 'TERMINATED');
  }

  return (
    <Confirm
      title="Terminate this run?"
      verb="Terminate"
      danger
      disabled={!!obstacle}
      onClose={onClose}
      onConfirm={({ key }) => terminate(key)}
      done={(notice) => notice}
    >
      {isWholeTree ? (
        <Loaded query={tree}>{(found) => <TreeEffect run={run} tree={found} />}</Loaded>
      ) : obstacle ? (
        <Warning>{obstacle}</Warning>
      ) : (
        !isUncertain && <Effect run={run} />
      )}
      <Fields locked={isUncertain}>
        <TextInput
          label="Reason"
          data-autofocus
          maxLength={500}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Checkbox
          label="Terminate the whole tree"
          description="Also its parents, and the runs that any of them started."
          checked={isWholeTree}
          onChange={(event) => setWholeTree(event.target.checked)}
        />
        {isRunOpen(run) && !isWholeTree && definition.failureWorkflow && (
          <Checkbox
            label={`Start the failure workflow, ${definition.failureWorkflow}`}
            checked={triggerFailureWorkflow}
            onChange={(event) => setTriggers(event.target.checked)}
          />
        )}
      </Fields>
    </Confirm>
  );
}

function Effect({ run }: { run: Run }) {
  if (!isRunOpen(run)) return 'It has already ended. This changes its status, and replaces its reason with yours.';
  return (
    <div>
      Its open tasks are cancelled, and its sub-workflows terminated. Work that a worker has begun is not stopped.{' '}
      {run.cleansUp && 'Its finally tasks run before it ends.'}
      {run.isTerminating && <b>It has been terminated once. This ends it without its finally tasks.</b>}
    </div>
  );
}

function TreeEffect({ run, tree: { rootId, openRuns, truncated } }: { run: Run; tree: Schemas['Tree'] }) {
  return (
    <p style={{ margin: 0 }}>
      The tree that began with {rootId === run.workflowId ? 'this run' : <RunLink id={rootId} />} has{' '}
      <b>
        {truncated && 'more than '}
        {counted(openRuns, 'open run')}
      </b>
      . Each is terminated after its finally tasks, and no new one can start. Work that a worker has begun is not
      stopped.
    </p>
  );
}
