import { Alert, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';

import { readJsonObject, stringifyJson, useRefusal } from '../../api';
import { Confirm, JsonInput, type Attempt } from '../../components';
import { Entries } from './Replayed';
import { has, hasFailed, readLetter, replay, type DeadLetter, type Entry, type Replay } from './replays';

function indented(body: string) {
  const { value } = readJsonObject(body);
  return value && body.trim() ? stringifyJson(value, 2) : body;
}

function NotApplied({ entries }: { entries: Entry[] }) {
  const alert = useRef<HTMLDivElement>(null);
  useEffect(() => alert.current?.focus(), []);
  const title = `${has(entries, 'APPLIED') ? 'Only partly applied' : 'Not applied'}, so the dead letter stays`;
  return (
    <Alert ref={alert} tabIndex={-1} color="red" title={title}>
      <Entries entries={entries} />
    </Alert>
  );
}

interface Props {
  letter: DeadLetter;
  /** An earlier edit to start from. */
  edit?: string;
  onDone: (replay: Replay) => void;
  onClose: () => void;
}

export function ReplayDialog({ letter, edit, onDone, onClose }: Props) {
  const [shown] = useState(() => indented(letter.body));
  const [text, setText] = useState(edit ?? shown);
  const [failed, setFailed] = useState<Entry[]>();
  // A replay that fails leaves the dialog open, so that the edit is not lost.
  const staysOpen = useRef(false);
  const refusal = useRefusal('operate');
  const current = useQuery({
    queryKey: ['dead-letter', letter.id],
    queryFn: () => readLetter(letter.id),
    refetchInterval: 10_000,
  });

  async function submit(attempt: Attempt) {
    setFailed(undefined);
    const result = await replay(letter, text === shown ? undefined : text, attempt);
    staysOpen.current = await hasFailed(result);
    if (staysOpen.current) setFailed(result.entries);
    else onDone(result);
  }

  function close() {
    if (!staysOpen.current) onClose();
    staysOpen.current = false;
  }

  return (
    <Confirm
      title="Dead letter"
      verb="Replay"
      size="xl"
      disabled={Boolean(refusal)}
      isEdited={text !== shown}
      onClose={close}
      onConfirm={submit}
    >
      <Alert color="red" title="Why it failed">
        {letter.reason}
      </Alert>
      <JsonInput
        label="Body"
        value={text}
        onChange={setText}
        readOnly={Boolean(refusal)}
        data-autofocus
        description={
          refusal ??
          'A replay handles it as if it had just arrived. You can edit it first; hidden values keep their real ones.'
        }
      />
      <Text size="xs" c="dimmed">
        Message {letter.messageId}, {letter.source}
      </Text>
      {current.data === null && (
        <Text inherit fw={600} role="status">
          This dead letter is no longer in the list: it has been replayed or discarded.
        </Text>
      )}
      {failed && <NotApplied entries={failed} />}
    </Confirm>
  );
}
