import { Alert, Stack, Text } from '@mantine/core';

import { ApiError, type Schemas } from '../../api';
import { TextLink } from '../../components';
import { runLink } from '../../links';
import { describeOutcome } from './Outcome';
import { inboxLink } from './tasks';

export const discardedIn = (error: unknown) => (error instanceof ApiError && error.body?.discarded) || undefined;

/** A task that a rerun, a restart or a loop has taken from its run. */
export function Withdrawn({ task: { outcome, replacedBy, workflowId } }: { task: Schemas['Discarded'] }) {
  return (
    <Alert color="yellow" role="status" title="This task was withdrawn">
      <Stack gap={4} align="flex-start">
        <Text inherit className="wrap">
          Its run was started again, or has moved on. {outcome ? describeOutcome(outcome) : 'Nobody had answered it.'}
        </Text>
        {replacedBy && (
          <TextLink to={inboxLink(replacedBy)} underline="always">
            Open the task that replaced it
          </TextLink>
        )}
        <TextLink to={runLink(workflowId)} underline="always">
          Open its run
        </TextLink>
      </Stack>
    </Alert>
  );
}
