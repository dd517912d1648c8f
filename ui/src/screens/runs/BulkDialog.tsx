import { Checkbox, Fieldset, Stack, Text, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';
import { useNavigate } from 'react-router';

import { api, isUnanswered } from '../../api';
import { Confirm, Loaded, statusStyle } from '../../components';
import { counted } from '../../format';
import { bulkJobLink } from '../../links';
import { ACTION_WORDS, type BulkAction, type Job } from '../../model/bulkJobs';
import { ACTIONS } from './BulkActions';
import { BulkPreview } from './BulkPreview';
import type { Search } from './filters';
import { jobScope, type Selection } from './selection';

const OPTIONS = {
  latestDefinition: {
    actions: ['retry', 'restart'],
    label: 'Use the latest definition',
    description: 'Otherwise each run keeps the definition that it started with.',
  },
  resetVariables: {
    actions: ['restart'],
    label: 'Reset the variables',
    description: 'Otherwise each run keeps the values that its variables have now.',
  },
  triggerFailureWorkflow: {
    actions: ['terminate'],
    label: 'Start each run’s failure workflow',
    description: undefined,
  },
};

const OR = new Intl.ListFormat('en', { type: 'disjunction' });

const isRate = (rate: number) => rate >= 0.001 && rate <= 1_000_000;

export interface Asked {
  action: BulkAction;
  /** The search that gave the list, with its periods as they were then. */
  search: Search;
  selection: Selection;
}

/** Previews a bulk job, starts it, and opens its page. */
export function BulkDialog({ action, search, selection, onClose }: Asked & { onClose: () => void }) {
  const navigate = useNavigate();
  const { statuses, effect, danger } = ACTIONS[action];
  const [options, setOptions] = useState<Partial<Record<keyof typeof OPTIONS, boolean>>>({});
  const [reason, setReason] = useState('');
  const [rate, setRate] = useState('');
  // The job may exist, and only the same request finds it again.
  const [isFixed, setFixed] = useState(false);
  const request = { action, ...jobScope(search, selection, statuses), ...options };
  const preview = useQuery({
    queryKey: ['bulk-preview', request],
    queryFn: ({ signal }) => api.post('/api/podium/bulk-jobs/preview', { body: request, signal }),
    // After a lost answer, a new preview would miss the runs that the job has changed, and block the repeat.
    staleTime: 'static',
    gcTime: 0,
  });
  const matched = preview.data?.matched;
  const rateError = rate.trim() && !isRate(Number(rate)) && 'Give a number from 0.001 to 1000000, or leave it empty.';
  const verb = `${ACTION_WORDS[action].verb} ${matched === undefined ? 'runs' : counted(matched, 'run')}`;
  const leftOut = selection.isAll || matched === undefined ? 0 : selection.ids.size - matched;

  async function start(idempotencyKey: string) {
    // Runs that have started since the preview were not in its count.
    const query = `${request.query} AND startTime<=${preview.data?.previewTime}`;
    const body = { ...request, query, reason: reason.trim() || undefined, ratePerSecond: Number(rate) || undefined };
    try {
      const job = await api.post('/api/podium/bulk-jobs', { body, idempotencyKey });
      await navigate(bulkJobLink(job.id));
      return job;
    } catch (error) {
      if (isUnanswered(error)) setFixed(true);
      throw error;
    }
  }

  return (
    <Confirm
      title={`${verb}?`}
      verb={verb}
      size="lg"
      danger={danger}
      disabled={!matched || Boolean(rateError)}
      onClose={onClose}
      onConfirm={({ key }) => start(key)}
      done={({ selected }: Job) =>
        selected ? 'The bulk job has started.' : { message: 'No run matches any more. Nothing changed.', tone: 'warn' }
      }
    >
      <Text inherit>{effect}</Text>
      <Text inherit c="dimmed">
        {leftOut > 0 && `This leaves out ${counted(leftOut, 'selected run')}. `}It applies only to runs that match the
        filters, and are {OR.format(statuses.map((status) => statusStyle(status).label.toLowerCase()))}, when the job
        starts.
      </Text>
      <Fieldset variant="unstyled" disabled={isFixed}>
        <Stack gap="sm">
          {action === 'terminate' && (
            <TextInput
              label="Reason"
              maxLength={500}
              data-autofocus
              value={reason}
              onChange={(event) => setReason(event.currentTarget.value)}
            />
          )}
          {Object.entries(OPTIONS).map(
            ([name, { actions, ...text }]) =>
              actions.includes(action) && (
                <Checkbox
                  key={name}
                  {...text}
                  onChange={(event) => setOptions({ ...options, [name]: event.currentTarget.checked })}
                />
              ),
          )}
          <TextInput
            label="Rate, in runs per second"
            placeholder="No limit"
            inputMode="decimal"
            styles={{ wrapper: { maxWidth: 180 } }}
            error={rateError}
            value={rate}
            onChange={(event) => setRate(event.currentTarget.value)}
          />
        </Stack>
      </Fieldset>
      <Loaded query={preview}>{(found) => <BulkPreview preview={found} />}</Loaded>
    </Confirm>
  );
}
