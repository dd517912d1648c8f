import { Anchor, Button, Code, Group, Popover, Stack, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { CircleAlert, CirclePause, Hand, Info } from 'lucide-react';
import { useState, type CSSProperties } from 'react';
import { Link } from 'react-router';

import { api, type Schemas } from '../../api';
import { Copy } from '../../components';
import { taskLink } from '../../links';
import { counted } from '../../format';
import classes from './Run.module.css';
import { EndTaskButtons, InboxButton } from './actions/TaskActions';
import { isRunOpen, type Outline } from './useOutline';
import { useView } from './useView';

type Reason = Schemas['Reason'];

// A larger run may change at every poll, so its explanation is refetched on a timer and not on each change.
const SMALL_RUN = 500;
const SEVERITIES = {
  problem: { tone: 'bad', Icon: CircleAlert, label: 'Problem' },
  action: { tone: 'warn', Icon: Hand, label: 'Needs an answer' },
  info: { tone: 'busy', Icon: Info, label: 'Note' },
};
const PAUSE = { tone: 'warn', Icon: CirclePause, label: 'Paused' };

const isPause = ({ kind }: Reason) => kind === 'QUEUE_PAUSED' || kind === 'HANDLER_PAUSED';

/** Why the run is not moving, or why it failed. */
export function Explanation({ outline }: { outline: Outline }) {
  const { run, tasks, cursor } = outline;
  const [isExpanded, setExpanded] = useState(false);
  const isSmall = tasks.rows.length <= SMALL_RUN && !tasks.omitsItems;
  const { data, error } = useQuery({
    queryKey: ['explanation', run.workflowId, run.status, isSmall ? cursor : run.endTime],
    queryFn: ({ signal }) =>
      api.get('/api/podium/workflows/{workflow_id}/explain', { path: { workflow_id: run.workflowId }, signal }),
    enabled: run.status !== 'COMPLETED',
    placeholderData: keepPreviousData,
    gcTime: 0,
    refetchInterval: isRunOpen(run) && Math.max(5000, tasks.rows.length),
  });
  if (run.status === 'COMPLETED') return null;
  if (error && !data) {
    return (
      <Text size="sm" c="dimmed" className="wrap">
        {run.reasonForIncompletion} The run could not be explained. {error.message}
      </Text>
    );
  }
  const reasons = data?.reasons ?? [];
  if (!reasons.length) return null;
  // Reasons are sorted with the most severe first.
  const atFirst = reasons[1]?.severity === 'info' && reasons[0]?.kind !== 'ITEMS' ? 1 : 2;
  // One pause can hold many tasks. The call that resumes it identifies it.
  const brief = reasons.filter((reason, index) =>
    isPause(reason) ? reasons.findIndex((each) => each.http?.path === reason.http?.path) === index : index < atFirst,
  );
  const hidden = reasons.length - brief.length;
  return (
    <section aria-label="Explanation" className={classes.reasons}>
      {(isExpanded ? reasons : brief).map((reason, index) => (
        <Line key={`${reason.kind} ${reason.taskId ?? index}`} reason={reason} outline={outline} />
      ))}
      {hidden > 0 && (
        <Anchor component="button" fz="sm" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          {isExpanded ? 'Show fewer' : `Show ${counted(hidden, 'more reason')}`}
        </Anchor>
      )}
    </section>
  );
}

function Line({ reason, outline: { run, tasks } }: { reason: Reason; outline: Outline }) {
  const [, change] = useView();
  const { tone, Icon, label } = isPause(reason) ? PAUSE : SEVERITIES[reason.severity];
  const row = tasks.byId.get(reason.taskId ?? '');
  const colours = { '--tone': `var(--tone-${tone})`, '--tone-soft': `var(--tone-${tone}-soft)` } as CSSProperties;
  return (
    <div className={classes.reason} style={colours}>
      <Icon size={16} role="img" aria-label={label} />
      <div className="wrap">{reason.summary}</div>
      <Group gap={6}>
        {reason.kind === 'AWAITING_HUMAN' && reason.taskId ? (
          <InboxButton taskId={reason.taskId} />
        ) : (
          row && reason.severity === 'action' && !isPause(reason) && <EndTaskButtons row={row} tasks={tasks} />
        )}
        {reason.kind === 'QUEUE_PAUSED' && reason.taskType && (
          <Button
            variant="default"
            size="xs"
            component={Link}
            to={`/queues?${new URLSearchParams({ name: reason.taskType })}`}
          >
            Open the queue
          </Button>
        )}
        {(reason.http ?? reason.sqs) && <Commands reason={reason} />}
        {reason.workflowId === run.workflowId && reason.taskId && (
          <Button variant="default" size="xs" onClick={() => change({ task: reason.taskId ?? undefined })}>
            Show the task
          </Button>
        )}
        {reason.workflowId !== run.workflowId && (
          <Button variant="default" size="xs" component={Link} to={taskLink(reason.workflowId, reason.taskId ?? '')}>
            Open the sub-workflow
          </Button>
        )}
      </Group>
    </div>
  );
}

function Commands({ reason: { http, sqs } }: { reason: Reason }) {
  return (
    <Popover width="min(560px, 100vw - 24px)" position="bottom-end" shadow="md" trapFocus returnFocus>
      <Popover.Target>
        <Button variant="default" size="xs">
          {sqs ? 'Message' : 'Command'}
        </Button>
      </Popover.Target>
      <Popover.Dropdown>
        <Stack gap="sm" fz="sm">
          {http && <Snippet title={`${http.purpose}:`} what="the command" text={http.curl} />}
          {sqs && (
            <Snippet
              title={`As a message to ${sqs.queue}${sqs.failedQueue ? `, or to ${sqs.failedQueue} to fail the task` : ''}:`}
              what="the message"
              text={sqs.body}
            />
          )}
        </Stack>
      </Popover.Dropdown>
    </Popover>
  );
}

function Snippet({ title, what, text }: { title: string; what: string; text: string }) {
  return (
    <Stack gap={4}>
      <Group justify="space-between" wrap="nowrap">
        <span className="wrap">{title}</span>
        <Copy text={text} what={what} />
      </Group>
      <Code block className="wrap" style={{ whiteSpace: 'pre-wrap' }}>
        {text}
      </Code>
    </Stack>
  );
}
