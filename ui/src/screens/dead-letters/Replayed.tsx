import { Alert, Text } from '@mantine/core';
import { useQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect } from 'react';

import { ActionButton, RunLink } from '../../components';
import { has, readLetter, readReplays, type DeadLetter, type Entry, type Replay } from './replays';

export const Entries = ({ entries }: { entries: Entry[] }) =>
  entries.map((entry) => (
    <Text key={entry.id} size="sm" className="wrap">
      {entry.detail || 'It was applied.'} {entry.workflowId && <RunLink id={entry.workflowId} />}
    </Text>
  ));

/** The replay's entries, in which a message that was kept gives way to what came of it later. */
function latest(first: Entry[], history: Entry[] = []) {
  const later = history.filter((entry) => first.every((own) => entry.id > own.id));
  const follows = (entry: Entry, kept: Entry) =>
    entry.id > kept.id &&
    (kept.handler ?? entry.handler) === entry.handler &&
    (kept.action ?? entry.action) === entry.action;
  return [...first, ...later].filter((own) => own.outcome !== 'KEPT' || !later.some((entry) => follows(entry, own)));
}

function verdict(entries: Entry[], isQueued: boolean) {
  if (has(entries, 'DEAD_LETTER')) return { color: 'red', title: 'It failed again, and is back in the list' };
  if (has(entries, 'KEPT')) {
    const title = isQueued ? 'Queued, and not delivered yet' : 'Buffered. The dead letter stays until its task opens';
    return { color: 'blue', title };
  }
  if (has(entries, 'APPLIED')) return { color: 'green', title: 'Replayed' };
  return { color: 'yellow', title: has(entries, 'SKIPPED') ? 'Not applied' : 'It is a duplicate, and changed nothing' };
}

interface Props {
  replay: Replay;
  onEditAgain: (letter: DeadLetter, edit: string) => void;
  onClose: () => void;
}

/** Follows a replay until it has been applied or has failed. */
export function Replayed({ replay: { letter, edit, entries: first, isQueued }, onEditAgain, onClose }: Props) {
  const queries = useQueryClient();
  const history = useQuery({
    queryKey: ['replays', letter.id],
    queryFn: () => readReplays(letter),
    enabled: (query) => has(latest(first, query.state.data), 'KEPT'),
    refetchInterval: 2000,
  });
  const entries = latest(first, history.data);
  const failure = entries.find((entry) => entry.outcome === 'DEAD_LETTER');
  // A message that was queued comes back as a new dead letter, with its original body.
  const returnedId = edit === undefined ? undefined : failure && (isQueued ? failure.id : letter.id);
  const { data: returned } = useQuery({
    queryKey: ['dead-letter', returnedId],
    queryFn: () => readLetter(returnedId ?? ''),
    enabled: Boolean(returnedId),
  });
  const newestId = entries.at(-1)?.id;
  useEffect(() => void queries.invalidateQueries({ queryKey: ['dead-letters'] }), [queries, newestId]);
  return (
    <Alert {...verdict(entries, isQueued)} py="xs" withCloseButton closeButtonLabel="Dismiss" onClose={onClose}>
      <Entries entries={entries} />
      {returned && edit !== undefined && (
        <ActionButton mt="xs" onClick={() => onEditAgain(returned, edit)}>
          Open it with your edit
        </ActionButton>
      )}
    </Alert>
  );
}
