import { Alert, Radio, Stack, Text } from '@mantine/core';
import { RotateCcw } from 'lucide-react';

import type { Schemas } from '../../api';

type Consequences = Schemas['Consequences'];
export type AnswerStatus = NonNullable<Consequences['rejectionStatus']>;

const IF_FAILED = {
  RUN_FAILS: 'The run fails.',
  RUN_CONTINUES: 'The task is optional, so the run continues even so.',
  TRY_CATCH_HANDLES: 'The steps after it are left out, and the workflow’s error handling takes over.',
  ITEM_FAILS: 'The item of the list that this task belongs to fails.',
};

const IF_COMPLETED = {
  COMPLETED: 'The run continues, and chooses its way by your answer.',
  FAILED_WITH_TERMINAL_ERROR: 'The workflow does not read your answer, so the run continues as if you had approved.',
  unknown: 'The run continues. The workflow reads your answer, but may not stop for a rejection.',
};

interface Props {
  consequences: Consequences;
  /** False if the task's output cannot say no, so that failing it is the only way to reject. */
  mayComplete: boolean;
  status?: AnswerStatus;
  onChange: (status: AnswerStatus) => void;
}

/** What rejecting does, in the server's terms. */
export function Rejection({ consequences, mayComplete, status, onChange }: Props) {
  const { ifFailed, isIgnored, rejectionStatus, retriedBy } = consequences;
  const isCertain = status === 'FAILED_WITH_TERMINAL_ERROR' && ifFailed === 'RUN_FAILS';
  return (
    <>
      {!ifFailed && isIgnored && (
        <Alert color="yellow" role="note" py="xs">
          Your “no” is recorded. {IF_COMPLETED.FAILED_WITH_TERMINAL_ERROR}
        </Alert>
      )}
      {!ifFailed && !isIgnored && (
        <Text inherit>Your “no” is recorded as the answer, and the run continues with it.</Text>
      )}
      {ifFailed && !mayComplete && <Text inherit>Rejecting fails the task. {IF_FAILED[ifFailed]}</Text>}
      {ifFailed && mayComplete && (
        <Radio.Group
          label="What rejecting does"
          value={status ?? null}
          onChange={(value) => onChange(value as AnswerStatus)}
        >
          <Stack gap="xs" mt={6}>
            <Radio
              value="COMPLETED"
              label="Complete the task with this output"
              description={IF_COMPLETED[rejectionStatus ?? 'unknown']}
            />
            <Radio value="FAILED_WITH_TERMINAL_ERROR" label="Fail the task" description={IF_FAILED[ifFailed]} />
          </Stack>
        </Radio.Group>
      )}
      {retriedBy && (
        <Alert color="yellow" role="note" py="xs" icon={<RotateCcw size={18} />}>
          {isCertain ? 'The' : 'If this run fails, the'} parent workflow “{retriedBy}” will retry
          {isCertain ? ' this run' : ' it'}. The task can then come back to the Inbox, where it shows your rejection.
        </Alert>
      )}
    </>
  );
}
