import { Alert, Anchor, Checkbox } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { TriangleAlert } from 'lucide-react';
import { useState, type ReactNode } from 'react';

import { api, stringifyJson, type Schemas } from '../../../../api';
import { Confirm, ErrorState, Loading, TextLink } from '../../../../components';
import { runLink } from '../../../../links';
import { Fields, Warning, type DialogProps } from '../parts';
import { isRefusal, outcome, statusInWords, useRunAction } from '../useRunAction';
import { Preview } from './Preview';

const WORDS = {
  retry: { verb: 'Retry', done: 'The run was retried.' },
  rerun: { verb: 'Rerun', done: 'The run was rerun from that task.' },
  restart: { verb: 'Restart', done: 'The run was restarted.' },
};

type Parameters = Schemas['RetryRequest'] & Schemas['RerunRequest'];

interface Props extends DialogProps {
  operation: keyof typeof WORDS;
  title: string;
  about: ReactNode;
  /** Those that `children` set. */
  parameters?: Parameters;
  /** `parameters` do not yet say what has been typed. */
  isIncomplete?: boolean;
  children?: ReactNode;
}

/**
 * Shows the server's dry run, and then asks for exactly that plan. The preview is never replaced unnoticed: only by a
 * change of the options, on request, or along with a refusal.
 */
export function RecoveryDialog(props: Props) {
  const { outline, operation, title, about, parameters, isIncomplete, children, onClose } = props;
  const { run } = outline;
  const { send, isSent, isUncertain } = useRunAction(run);
  const [latestDefinition, setUsesLatest] = useState(false);
  const [resets, setResets] = useState(false);
  const body = { ...parameters, latestDefinition, ...(resets && { resetVariables: true }) };
  const post = (more: Parameters, idempotencyKey?: string) =>
    api.post(`/api/podium/workflows/{workflow_id}/${operation}`, {
      path: { workflow_id: run.workflowId },
      body: { ...body, ...more },
      idempotencyKey,
    });
  const dryRun = useQuery({
    queryKey: ['recovery-preview', run.workflowId, operation, stringifyJson(body)],
    queryFn: async () => ({ preview: await post({ dryRun: true }), outline }),
    placeholderData: keepPreviousData,
    structuralSharing: false,
    staleTime: 'static',
    gcTime: 0,
    retry: false,
  });
  const shown = dryRun.error ? undefined : dryRun.data;
  const isCurrent = !!shown && !dryRun.isFetching && !dryRun.isPlaceholderData && !isIncomplete;
  const variables = [...new Set(shown?.preview.carriedVariables?.map(({ name }) => name))];
  const before = shown?.outline.run;
  const hasChanged = !isSent && before && (before.status !== run.status || before.endTime !== run.endTime);

  async function recover(key: string) {
    try {
      return await send(() => post({ expectedFingerprint: shown?.preview.fingerprint }, key));
    } catch (error) {
      if (isRefusal(error)) void dryRun.refetch();
      throw error;
    }
  }

  return (
    <Confirm
      title={title}
      verb={WORDS[operation].verb}
      size="xl"
      danger={operation === 'restart'}
      disabled={!isCurrent}
      onClose={onClose}
      onConfirm={({ key }) => recover(key)}
      done={({ status }) => outcome(WORDS[operation].done, status, 'RUNNING')}
    >
      {about}
      {run.failureWorkflowId && operation !== 'restart' && (
        <Warning>
          This run’s <TextLink to={runLink(run.failureWorkflowId)}>failure workflow</TextLink> was started, and may have
          undone the tasks that keep their results.
        </Warning>
      )}
      <Fields locked={isUncertain}>
        <Checkbox
          label="Use the latest definitions"
          description="Otherwise the run keeps the definitions that it has."
          checked={latestDefinition}
          onChange={(event) => setUsesLatest(event.target.checked)}
        />
        {children}
        {(resets || variables.length > 0) && (
          <Checkbox
            label="Reset the variables"
            description={
              variables.length > 0 && `Otherwise these keep the values that they have now: ${variables.join(', ')}.`
            }
            checked={resets}
            onChange={(event) => setResets(event.target.checked)}
          />
        )}
      </Fields>
      {hasChanged && (
        <Warning>
          The run has changed since this preview, and is now {statusInWords(run.status)}.{' '}
          <Anchor component="button" type="button" onClick={() => void dryRun.refetch()}>
            Preview again
          </Anchor>
        </Warning>
      )}
      {shown ? (
        <Preview {...shown} isStale={!isCurrent} />
      ) : !dryRun.error ? (
        <Loading />
      ) : isRefusal(dryRun.error) ? (
        <Alert color="red" title={`The server refuses this ${operation}`} icon={<TriangleAlert size={18} />}>
          {dryRun.error.message}
        </Alert>
      ) : (
        <ErrorState error={dryRun.error} onRetry={() => void dryRun.refetch()} />
      )}
    </Confirm>
  );
}
