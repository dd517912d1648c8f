import { Text } from '@mantine/core';
import { useQuery, useQueryClient } from '@tanstack/react-query';

import { api } from '../../api';
import { Confirm, Loaded, useLeave, type Attempt } from '../../components';
import { definitionLink } from '../../links';
import { versionsQuery } from '../../definitions/queries';
import { readWorkflow, workflowTextQuery } from '../../definitions/stored';
import { Usage, useIsUsageLoading } from '../../definitions/Usage';
import { useDelete } from '../../definitions/useDelete';

interface Props {
  name: string;
  version: number;
  /** Whether the page is on this version, and whether it has unsaved edits of it. */
  isShown: boolean;
  hasEdits: boolean;
  onClose: () => void;
}

export function DeleteVersion({ name, version, isShown, hasEdits, onClose }: Props) {
  const queries = useQueryClient();
  const leave = useLeave();
  const versions = useQuery(versionsQuery(name));
  const stored = useQuery(workflowTextQuery(name, version));
  const isLoading = useIsUsageLoading({ kind: 'workflow', name, version });
  const numbers = versions.data?.map((each) => each.version) ?? [];
  const latestLeft = numbers.findLast((each) => each !== version);
  const deleting = useDelete({
    what: `version ${version} of ${name}`,
    base: stored.data,
    read: () => readWorkflow(queries, name, version),
    remove: (expects) => api.delete('/api/metadata/workflow/{name}/{version}', { path: { name, version }, expects }),
  });

  async function remove(attempt: Attempt) {
    const notice = await deleting.remove(attempt);
    if (isShown)
      await leave(latestLeft === undefined ? '/definitions' : `${definitionLink(name, latestLeft)}&tab=versions`);
    await queries.invalidateQueries(versionsQuery(name));
    return notice;
  }

  function consequence() {
    if (!numbers.includes(version)) return 'It is no longer registered.';
    if (latestLeft === undefined) return 'It is the only version, so whatever starts this workflow anew will fail.';
    const latest = latestLeft < version ? ` Whatever asks for the latest version will get version ${latestLeft}.` : '';
    return `Whatever starts this version anew by its number will fail.${latest}`;
  }

  return (
    <Confirm
      title={`Delete version ${version} of ${name}?`}
      verb="Delete"
      done={(notice) => notice}
      danger
      disabled={isLoading || !versions.isFetchedAfterMount || !deleting.isReady}
      size="lg"
      onConfirm={remove}
      onClose={onClose}
    >
      {deleting.isReady ? (
        <Text size="sm">
          {consequence()} {hasEdits && 'Your unsaved edits are dropped too. '}This cannot be undone.
        </Text>
      ) : (
        <Loaded query={stored}>{() => null}</Loaded>
      )}
      <Usage kind="workflow" name={name} version={version} />
    </Confirm>
  );
}
