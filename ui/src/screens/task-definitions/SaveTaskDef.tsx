import { Text } from '@mantine/core';
import { useQuery, useQueryClient } from '@tanstack/react-query';

import { api } from '../../api';
import { Confirm, Loaded, useLeave, type Attempt } from '../../components';
import { taskDefLink } from '../../links';
import { taskDefsQuery } from '../../definitions/queries';
import { SaveWarnings } from '../../definitions/saving';
import { readTaskDef, taskDefTextQuery } from '../../definitions/stored';
import type { Draft } from '../../definitions/useDraft';
import { Changes, isStored, useSave } from '../../definitions/useSave';

interface Props {
  draft: Draft;
  /** The name of the task definition that is being edited, unless it is a new one. */
  edited?: string;
  onClose: () => void;
}

/** Saves under the name in the text, so changing the name saves a copy. */
export function SaveTaskDef({ draft, edited, onClose }: Props) {
  const queries = useQueryClient();
  const leave = useLeave();
  const { name } = draft;
  const { text } = draft.parsed;
  const current = useQuery({
    queryKey: ['task-definitions', 'to-replace', name],
    queryFn: async () => {
      const all = await queries.fetchQuery(taskDefsQuery);
      return all.some((each) => each.name === name) ? readTaskDef(queries, name) : null;
    },
    gcTime: 0,
  });
  const isOwn = name === edited;
  const saving = useSave({
    noun: 'definition',
    base: isOwn && current.data ? draft.base : current.data,
    text,
    read: () => readTaskDef(queries, name),
    write: (expects) => api.post('/api/metadata/taskdefs', { rawBody: text, expects }),
    holds: () => isStored('task', name, text),
  });
  const replaces = Boolean(saving.seen);

  async function save(attempt: Attempt) {
    await saving.save(attempt);
    await queries.invalidateQueries(taskDefTextQuery(name));
    onClose();
    draft.discard();
    await leave(taskDefLink(name));
  }

  return (
    <Confirm
      title={`Save ${name}`}
      verb={replaces ? 'Overwrite' : 'Create'}
      done={`Saved the task definition ${name}.`}
      disabled={!saving.isReady}
      size={replaces ? '60rem' : 'md'}
      onConfirm={save}
      onClose={onClose}
    >
      <SaveWarnings draft={draft} replaced={isOwn && replaces && !saving.conflict ? current.data : undefined} />
      <Loaded query={current}>
        {(stored) => (
          <>
            <Text size="sm">
              {replaces
                ? 'Task definitions have no versions, so this replaces the saved one.'
                : 'No task definition has this name.'}{' '}
              Its rate and concurrency limits apply within seconds, in open runs too. The rest applies to runs that
              start from now on, and to open runs that take the task’s name from data.
            </Text>
            {saving.conflict ?? (replaces && stored && <Changes label="As saved" stored={stored.text} text={text} />)}
          </>
        )}
      </Loaded>
    </Confirm>
  );
}
