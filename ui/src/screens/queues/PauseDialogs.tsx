import { Alert, Autocomplete, Text, TextInput } from '@mantine/core';
import { useState } from 'react';

import { api, type Schemas } from '../../api';
import { Confirm, Time, type Notice } from '../../components';
import { counted } from '../../format';
import { inWords, queueName, type Named, type Pause, type Row } from './queues';

type State = Schemas['QueueState'];

/** Such as "Paused by ops since 2030-03-17 18:46:40 UTC: The provider is down". */
export function PauseText({ pause: { pausedBy, pauseTime, reason }, where }: { pause: Pause; where?: string }) {
  return (
    <>
      Paused {where} {pausedBy && `by ${pausedBy} `}since <Time value={pauseTime} absolute />
      {reason ? `: ${reason}` : '.'}
    </>
  );
}

function afterPause(state: State): Notice {
  const pause = state.pauses.find((each) => queueName(each) === queueName(state));
  if (!pause) return { message: `${inWords(state)} was paused, and someone has resumed it since.`, tone: 'warn' };
  if (!state.alreadyPaused) return `${inWords(state)} is paused.`;
  const earlier = `${pause.pausedBy ? ` by ${pause.pausedBy}` : ''}${pause.reason ? ` (${pause.reason})` : ''}`;
  return { message: `${inWords(state)} was already paused${earlier}. That pause is kept.`, tone: 'warn' };
}

function afterResume(state: State): Notice {
  if (!state.pauses.length) return `${inWords(state)} is resumed.`;
  const others = state.pauses.map(inWords).join(', ');
  return { message: `That pause of ${inWords(state)} has ended. Still paused: ${others}.`, tone: 'warn' };
}

interface Props {
  rows: Row[];
  onClose: () => void;
}

/** Without `queue`, it asks for the task type, which need not be listed yet. */
export function PauseDialog({ queue, rows, onClose }: Props & { queue?: Named }) {
  const [typed, setTyped] = useState({ taskType: queue?.taskType ?? '', domain: queue?.domain ?? '', reason: '' });
  const bound = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange: (value: string) => setTyped({ ...typed, [name]: value }),
  });
  const taskType = queue?.taskType ?? typed.taskType.trim();
  const domain = typed.domain.trim() || undefined;
  const ofType = rows.filter((row) => row.taskType === taskType);
  const existing = ofType.find((row) => row.domain === domain)?.pause;
  const body = { domain, reason: typed.reason.trim() || undefined };
  return (
    <Confirm
      title={queue ? `Pause ${taskType}?` : 'Pause a queue'}
      verb="Pause"
      disabled={!taskType}
      onClose={onClose}
      onConfirm={({ key }) =>
        api.put('/api/podium/queues/{task_type}/pause', { path: { task_type: taskType }, body, idempotencyKey: key })
      }
      done={afterPause}
    >
      <Text inherit>
        No worker gets its tasks until it is resumed. They keep queueing, and workers can finish those that they have.
        {!domain && ' System tasks with this name or type are held too.'}
      </Text>
      {!queue && (
        <Autocomplete
          label="Task type"
          data-autofocus
          required
          limit={20}
          openOnFocus={false}
          data={[...new Set(rows.map((row) => row.taskType))]}
          {...bound('taskType')}
        />
      )}
      <Autocomplete
        label="Domain"
        placeholder="Every domain"
        limit={20}
        openOnFocus={false}
        data={ofType.flatMap((row) => row.domain ?? [])}
        {...bound('domain')}
      />
      <TextInput
        label="Reason"
        maxLength={500}
        data-autofocus={queue && true}
        value={typed.reason}
        onChange={(event) => setTyped({ ...typed, reason: event.currentTarget.value })}
      />
      {existing ? (
        <Alert color="violet" py="xs" role="status">
          <PauseText pause={existing} />
        </Alert>
      ) : (
        taskType &&
        !ofType.some((row) => !domain || row.domain === domain) && (
          <Text inherit c="var(--tone-warn)" role="status">
            No such queue is listed, so check the spelling. The pause will hold any tasks that come.
          </Text>
        )
      )}
    </Confirm>
  );
}

/** It ends only the pause that it shows, and never a later one. */
export function ResumeDialog({ pause, rows, onClose }: Props & { pause: Pause }) {
  const { taskType, domain, pauseTime } = pause;
  const own = rows.find((row) => queueName(row) === queueName(pause));
  // A domain with a pause of its own stays paused.
  const released = rows.filter((row) => row === own || (row.widerPause === own?.pause && row.widerPause && !row.pause));
  const waiting = released.reduce((sum, { queue }) => sum + (queue?.ready ?? 0) + (queue?.heldSystemTasks ?? 0), 0);
  const isInForce = own?.pause?.pauseTime === pauseTime;
  return (
    <Confirm
      title={`Resume ${inWords(pause)}?`}
      verb="Resume"
      onClose={onClose}
      onConfirm={() =>
        api.put('/api/podium/queues/{task_type}/resume', { path: { task_type: taskType }, body: { domain, pauseTime } })
      }
      done={afterResume}
    >
      <Text inherit>
        <PauseText pause={pause} />
      </Text>
      {isInForce ? (
        <Text inherit>
          {waiting > 0 && `${counted(waiting, 'task')} ${waiting === 1 ? 'is' : 'are'} ready. `}
          Tasks are handed out again at once, in their usual order.
        </Text>
      ) : (
        <Alert color="yellow" py="xs" role="status" title="That pause has ended">
          {own?.pause ? <PauseText pause={own.pause} where="again" /> : 'The queue has been resumed meanwhile.'}
        </Alert>
      )}
    </Confirm>
  );
}
