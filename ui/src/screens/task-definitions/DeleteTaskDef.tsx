import { Text } from '@mantine/core';
import { useQueryClient } from '@tanstack/react-query';

import { api } from '../../api';
import { Confirm, useLeave, type Attempt } from '../../components';
import { readTaskDef, taskDefTextQuery } from '../../definitions/stored';
import { Usage, useIsUsageLoading } from '../../definitions/Usage';
import { useDelete } from '../../definitions/useDelete';
import type { Stored } from '../../definitions/useSave';

interface Props {
  name: string;
  stored: Stored;
  hasEdits: boolean;
  onClose: () => void;
}

export function DeleteTaskDef({ name, stored, hasEdits, onClose }: Props) {
  const queries = useQueryClient();
  const leave = useLeave();
  const isLoading = useIsUsageLoading({ kind: 'task', name });
  const deleting = useDelete({
    what: `the task definition ${name}`,
    base: stored,
    read: () => readTaskDef(queries, name),
    remove: (expects) => api.delete('/api/metadata/taskdefs/{name}', { path: { name }, expects }),
  });

  async function remove(attempt: Attempt) {
    const notice = await deleting.remove(attempt);
    await leave('/task-definitions');
    queries.removeQueries(taskDefTextQuery(name));
    return notice;
  }

  return (
    <Confirm
      title={`Delete ${name}?`}
      verb="Delete"
      done={(notice) => notice}
      danger
      disabled={isLoading}
      size="lg"
      onConfirm={remove}
      onClose={onClose}
    >
      <Text size="sm">
        Its limits end within seconds. Tasks of this name get the default retries and timeouts in new runs, and in open
        runs that have no copy of it. {hasEdits && 'Your unsaved edits are dropped too. '}This cannot be undone.
      </Text>
      <Usage kind="task" name={name} />
    </Confirm>
  );
}
