import { Alert, Box, Stack, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Fragment } from 'react';

import { ApiError } from '../../api';
import { useIsOnlyApprover } from '../../api/roles';
import { Empty, Loaded, Page, Panel, TextLink } from '../../components';
import { runLink, taskLink } from '../../links';
import { AnswerButtons, useAnswerDialog } from './AnswerButtons';
import { correlationIdOf, Lateness, RunInput, timeFact } from './Context';
import { Facts, Values } from './Facts';
import { Earlier, OutcomeBadge, whoDecided } from './Outcome';
import { namesOf, runsOf, taskQuery, titleOf, type Details } from './tasks';
import { discardedIn, Withdrawn } from './Withdrawn';

const NOT_OPEN_YET = 'The task has not opened yet.';

export function TaskPage({ taskId, listLink }: { taskId: string; listLink: string }) {
  const details = useQuery(taskQuery(taskId));
  const [dialog, openDialog] = useAnswerDialog();
  const isGone = details.error instanceof ApiError && details.error.status === 404;
  const discarded = discardedIn(details.error);
  const task = isGone ? undefined : details.data;
  return (
    <Stack gap="xs" maw={760}>
      <TextLink to={listLink} fz="sm" mr="auto">
        ‹ Back to the Inbox
      </TextLink>
      <Page
        title={task ? titleOf(task) : 'Task'}
        beside={task && (task.outcome ? <OutcomeBadge outcome={task.outcome} /> : <Lateness task={task} />)}
        description={task?.description && <span className="wrap">{task.description}</span>}
      >
        {discarded ? (
          <Withdrawn task={discarded} />
        ) : isGone ? (
          <Panel>
            <Empty title="There is no such task">
              Its run may have been started again or removed. If it was asked again, the new task is in the Inbox.
            </Empty>
          </Panel>
        ) : (
          <Loaded query={details}>
            {(task) => (
              <>
                <Decision task={task} />
                <Earlier earlier={task.earlier} hasLinks />
                {Object.keys(task.inputData ?? {}).length > 0 && (
                  <Panel title="Details">
                    <Box p="sm">
                      <Values label="Input" value={task.inputData ?? {}} />
                    </Box>
                  </Panel>
                )}
                {task.refusal && (
                  <Alert color="yellow" role="note" title="You cannot answer this task" className="wrap">
                    {task.refusal}
                  </Alert>
                )}
                {!task.outcome && (
                  <AnswerButtons
                    task={task}
                    onChoose={openDialog}
                    isLarge
                    whyNot={task.canAnswer ? undefined : NOT_OPEN_YET}
                  />
                )}
                <About task={task} />
              </>
            )}
          </Loaded>
        )}
      </Page>
      {dialog}
    </Stack>
  );
}

function Decision({ task: { outcome, decision } }: { task: Details }) {
  if (!outcome || !decision) return null;
  return (
    <Panel title="Decision">
      <Stack p="sm" gap="sm">
        <Text fw={600} className="wrap">
          {whoDecided(outcome)}
        </Text>
        <Facts
          facts={{
            When: timeFact(outcome.endTime),
            Comment: decision.comment,
            Reason: !decision.answerTime && decision.reason,
          }}
        />
        <Values label="Output" value={decision.output} />
      </Stack>
    </Panel>
  );
}

function About({ task }: { task: Details }) {
  const runs = runsOf(task);
  const isOnlyApprover = useIsOnlyApprover();
  const links = runs.map((run, index) => (
    <Fragment key={run.workflowId}>
      {index > 0 && ' › '}
      {isOnlyApprover ? (
        run.workflowType
      ) : (
        <TextLink
          to={run === task ? taskLink(task.workflowId, task.taskId) : runLink(run.workflowId)}
          underline="always"
        >
          {run.workflowType}
        </TextLink>
      )}
      {run === task && task.workflowStatus === 'PAUSED' && ' (paused)'}
    </Fragment>
  ));
  return (
    <Panel title="About this task">
      <Stack p="sm" gap="sm">
        <Facts
          facts={{
            Due: timeFact(task.dueTime),
            'Times out': timeFact(task.timeoutTime),
            Opened: timeFact(task.scheduledTime),
            'Assigned to': namesOf(task.assignees),
            [task.overdue ? 'Escalated to' : 'Escalates to']:
              (task.overdue || !task.outcome) && namesOf(task.escalateTo),
            'Started by': task.starters?.join(', '),
            Workflow: links,
            Reference: correlationIdOf(task),
          }}
        />
        {runs.map((run, index) => (
          <RunInput key={run.workflowId} run={run} isOpenAtFirst={index === 0 && run !== task} />
        ))}
      </Stack>
    </Panel>
  );
}
