import { Alert, Checkbox, SimpleGrid, Text } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, ApiError, serverNow, type Schemas } from '../../../api';
import { Confirm, Loaded, Loading, type Attempt, type Notice } from '../../../components';
import { counted } from '../../../format';
import { ZonedTimeInput } from '../ZonedTime';
import { formatIn, fromLocal, toLocal } from '../zones';
import { useCurrent, type DialogProps } from './useCurrent';

type Counts = Schemas['Backfill'];

const EPOCH_MS = /\b\d{13}\b/g;
const CHANGED =
  'The schedule has changed since its times were counted, so this request started nothing. Check the new count.';

/** The server's refusals give times in epoch milliseconds. */
function readable(error: unknown, zoneId: string) {
  if (!(error instanceof ApiError)) return error;
  const message = error.message.replace(EPOCH_MS, (ms) => formatIn(Number(ms), zoneId));
  return new ApiError(error.status, error.status === 412 ? CHANGED : message, error.body);
}

function noticeOf(counts: Counts, isRepeat: boolean): Notice {
  const { added, failed, reason } = counts;
  // What an unanswered request added counts as already there, so a repeat reports on the whole range.
  const isWhole = isRepeat || !added;
  const started = counts.started + (isWhole ? counts.alreadyStarted : 0);
  const queued = counts.queued + (isWhole ? counts.alreadyQueued : 0);
  const parts = [
    !added && !isRepeat && 'Nothing was left to start.',
    isWhole ? `In this range, ${counted(started, 'run')} started.` : started && `Started ${counted(started, 'run')}.`,
    queued && `${isWhole || started ? queued.toLocaleString() : counted(queued, 'run')} queued.`,
    failed && `${failed.toLocaleString()} failed to start. ${reason ?? ''}`,
  ];
  const tone = failed ? 'bad' : queued ? 'wait' : added || isRepeat ? 'good' : 'warn';
  return { message: parts.filter(Boolean).join(' '), tone };
}

function Preview({ counts, zoneId, isSerial }: { counts: Counts; zoneId: string; isSerial: boolean }) {
  const { added, slots, alreadyStarted, alreadyQueued, from, to } = counts;
  return (
    <Alert role="status" color="gray" title={added ? `${counted(added, 'run')} would start` : 'No run would start'}>
      From {formatIn(from, zoneId)} to {formatIn(to, zoneId)}, the schedule has {counted(slots, 'time')}.
      {added < slots &&
        ` Already started: ${alreadyStarted.toLocaleString()}. Already queued: ${alreadyQueued.toLocaleString()}.`}
      {added > 1 && (isSerial ? ' The runs queue, and go one after another.' : ' The runs may all be open at once.')}
    </Alert>
  );
}

export function Backfill({ schedule, onClose }: DialogProps) {
  const { name } = schedule;
  const { current, notice } = useCurrent(schedule);
  const zoneId = current.timings[0]?.zoneId ?? 'UTC';
  const [typed, setTyped] = useState(() => ({ from: '', to: toLocal(serverNow(), zoneId), includeUnrecorded: false }));
  const [asked] = useDebouncedValue(typed, 300);
  const [wasSent, setSent] = useState(false);
  const range = { ...asked, from: fromLocal(asked.from, zoneId, 'first'), to: fromLocal(asked.to, zoneId, 'last') };
  const isComplete = range.from >= 0 && range.to >= 0;

  const send = (body: Schemas['BackfillRequest'], expects?: string) =>
    api.post('/api/podium/schedules/{name}/backfill', { path: { name }, body, expects }).catch((error: unknown) => {
      throw readable(error, zoneId);
    });
  const preview = useQuery({
    queryKey: ['schedules', 'backfill', name, current.etag, range],
    queryFn: () => send({ ...range, dryRun: true }),
    enabled: isComplete,
    gcTime: 0,
  });
  const counts = asked === typed ? preview.data : undefined;

  async function backfill({ isRepeat }: Attempt) {
    setSent(true);
    // The range that the server counted ends at the present. The typed one may have more times by now.
    return noticeOf(await send({ ...range, from: counts?.from, to: counts?.to }, current.etag), isRepeat);
  }

  return (
    <Confirm
      title={`Backfill ${name}`}
      verb="Backfill"
      size="lg"
      disabled={!counts || !(counts.added || wasSent)}
      onConfirm={backfill}
      done={(result) => result}
      onClose={onClose}
    >
      {notice}
      <Text inherit>
        This starts a run of {current.workflowName} for each of the schedule's past times that has had none. The range
        includes both its ends.
      </Text>
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
        <ZonedTimeInput
          label="From"
          zoneId={zoneId}
          data-autofocus
          value={typed.from}
          onChange={(from) => setTyped({ ...typed, from })}
        />
        <ZonedTimeInput label="To" zoneId={zoneId} value={typed.to} onChange={(to) => setTyped({ ...typed, to })} />
      </SimpleGrid>
      {asked !== typed ? (
        <Loading />
      ) : isComplete ? (
        <Loaded query={preview}>
          {(found) => <Preview counts={found} zoneId={zoneId} isSerial={current.overlapPolicy !== 'allow'} />}
        </Loaded>
      ) : (
        <Text inherit c="dimmed">
          Give both times to see how many runs would start.
        </Text>
      )}
      {(typed.includeUnrecorded || preview.error?.message.includes('includeUnrecorded')) && (
        <Checkbox
          label="Also start times that may have run before an upgrade (includeUnrecorded)"
          checked={typed.includeUnrecorded}
          onChange={(event) => setTyped({ ...typed, includeUnrecorded: event.currentTarget.checked })}
        />
      )}
    </Confirm>
  );
}
