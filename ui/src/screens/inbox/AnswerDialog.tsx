import { Alert, Divider, Text, Textarea } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useMemo, useRef, useState } from 'react';

import { stringifyJson } from '../../api';
import { Confirm, Loaded, type Attempt } from '../../components';
import { SchemaForm, useSchemaForm, type FormSource } from '../../forms';
import { answerOnce, TooLate } from './answering';
import { correlationIdOf, Lateness, RunInput, timeFact, workflowPath } from './Context';
import { Facts, Values } from './Facts';
import { describeOutcome, Earlier } from './Outcome';
import { Rejection, type AnswerStatus } from './Rejection';
import { taskQuery, titleOf, type Details, type Task, type Verb } from './tasks';
import { discardedIn, Withdrawn } from './Withdrawn';

const MAX_COMMENT_LENGTH = 10_000;

function sourceOf(task: Details | undefined, verb: Verb): FormSource {
  if (!task || (task.asksForData && verb === 'Reject')) return {};
  const schema = task.form ?? task.outputSchema ?? undefined;
  return {
    schema,
    names: schema ? [] : task.consequences?.keysRead.filter((key) => key !== 'approved'),
    fixed: new Map(verb === 'Answer' ? [] : [['approved', String(verb === 'Approve')]]),
  };
}

export function AnswerDialog({ task, verb, onClose }: { task: Task; verb: Verb; onClose: () => void }) {
  const details = useQuery(taskQuery(task.taskId));
  // The task as it was first shown. A repeated press must send the same answer, even once the task has ended.
  const [asked, setAsked] = useState<Details>();
  if (!asked && details.data) setAsked(details.data);
  const form = useSchemaForm(useMemo(() => sourceOf(asked, verb), [asked, verb]));
  const [comment, setComment] = useState('');
  const [chosen, setChosen] = useState<AnswerStatus>();
  const [stage, setStage] = useState<'unsent' | 'sent' | 'too late'>('unsent');
  const sent = useRef(new Set<string>());

  const rejection = task.asksForData ? 'FAILED_WITH_TERMINAL_ERROR' : (chosen ?? asked?.consequences?.rejectionStatus);
  const status = verb === 'Reject' ? (rejection ?? undefined) : 'COMPLETED';
  const discarded = discardedIn(details.error);
  // <Withdrawn> explains that error, above what the person has typed.
  const shown = discarded && details.data ? ({ ...details, error: null } as typeof details) : details;
  const mayPress = stage === 'sent' || (stage === 'unsent' && !discarded && details.data?.canAnswer);

  async function send(attempt: Attempt) {
    const head = stringifyJson({ comment: comment.trim() || undefined, status }).slice(0, -1);
    setStage('sent');
    try {
      return await answerOnce(task, verb, `${head},"output":${form.json}}`, attempt, sent.current);
    } catch (error) {
      if (error instanceof TooLate) setStage('too late');
      throw error;
    }
  }

  return (
    <Confirm
      title={`${verb} ${task.title ? `“${task.title}”` : titleOf(task)}`}
      verb={verb}
      size="lg"
      danger={verb === 'Reject'}
      disabled={!mayPress || !status || !form.canSubmit}
      isEdited={form.isEdited}
      done={(notice) => notice}
      onConfirm={send}
      onClose={onClose}
    >
      {discarded && <Withdrawn task={discarded} />}
      <Loaded query={shown}>
        {(now) => (
          <>
            {now.description && <Text inherit>{now.description}</Text>}
            <Lateness task={now} />
            <Earlier earlier={now.earlier} />
            <Values label="Input" value={now.inputData ?? {}} />
            <Facts
              facts={{ Workflow: workflowPath(now), Reference: correlationIdOf(now), Due: timeFact(now.dueTime) }}
            />
            {now.parents?.map((run) => (
              <RunInput key={run.workflowId} run={run} />
            ))}
            <Divider />
            {verb === 'Reject' && asked?.consequences && (
              <Rejection
                consequences={asked.consequences}
                mayComplete={!task.asksForData}
                status={status}
                onChange={setChosen}
              />
            )}
            <SchemaForm
              form={form}
              label="Output"
              heading={
                <Text inherit fw={600}>
                  Your answer
                </Text>
              }
            />
            <Textarea
              label="Comment"
              description={verb === 'Reject' ? 'Say why. It is kept with your answer.' : 'It is kept with your answer.'}
              autosize
              minRows={2}
              maxRows={8}
              maxLength={MAX_COMMENT_LENGTH}
              value={comment}
              onChange={(event) => setComment(event.target.value)}
            />
            {now.workflowStatus === 'PAUSED' && (
              <Text inherit c="dimmed">
                The run is paused. It acts on your answer when it is resumed.
              </Text>
            )}
            {now.refusal && (
              <Alert color="yellow" title="You cannot answer this task">
                {now.refusal}
              </Alert>
            )}
            {now.outcome && stage !== 'too late' && (
              <Alert color="blue" role="status" title="This task has ended">
                {describeOutcome(now.outcome)}
              </Alert>
            )}
          </>
        )}
      </Loaded>
    </Confirm>
  );
}
