import { Group, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Eye, MailCheck, Redo2, Trash2 } from 'lucide-react';
import { useState } from 'react';

import { api, useRefusal } from '../../api';
import {
  ActionButton,
  Aside,
  Confirm,
  DataTable,
  Empty,
  FilterInput,
  Loaded,
  Page,
  Pager,
  Panel,
  RunLink,
  Time,
  type Notice,
} from '../../components';
import { useUrlState } from '../../useUrlState';
import { ReplayDialog } from './ReplayDialog';
import { Replayed } from './Replayed';
import { discard, type DeadLetter, type Replay } from './replays';

export function DeadLettersPage() {
  const url = useUrlState();
  const workflowId = url.get('run') || undefined;
  const [replaying, setReplaying] = useState<{ letter: DeadLetter; edit?: string }>();
  const [discarding, setDiscarding] = useState<DeadLetter>();
  const [replayed, setReplayed] = useState<Replay>();
  const mayOnlyRead = Boolean(useRefusal('operate'));
  const deadLetters = useQuery({
    queryKey: ['dead-letters', workflowId, url.paging],
    queryFn: ({ signal }) => api.get('/api/podium/dead-letters', { query: { workflowId, ...url.paging }, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: 10_000,
  });
  return (
    <Page
      title="Dead letters"
      description="Messages that could not be applied or sent, newest first."
      actions={<FilterInput label="Run id" w={300} value={url.get('run')} onChange={(run) => url.set({ run })} />}
    >
      {replayed && (
        <Replayed
          key={replayed.entries[0]?.id}
          replay={replayed}
          onEditAgain={(letter, edit) => setReplaying({ letter, edit })}
          onClose={() => setReplayed(undefined)}
        />
      )}
      <Loaded query={deadLetters}>
        {({ totalHits, results }) => (
          <Panel>
            {results.length ? (
              <DataTable
                label="Dead letters"
                rows={results}
                keyOf={(letter) => letter.id}
                columns={[
                  { name: 'When', width: 104, cell: (letter) => <Time value={letter.createTime} /> },
                  {
                    name: 'Source',
                    width: '22%',
                    cell: (letter) => (
                      <>
                        <span title={letter.source}>{letter.source}</span>
                        <Aside>{[letter.handler, letter.action].filter(Boolean).join(' · ')}</Aside>
                      </>
                    ),
                  },
                  {
                    name: 'Reason',
                    wraps: true,
                    cell: (letter) => (
                      <>
                        <Text inherit lineClamp={2}>
                          {letter.reason}
                        </Text>
                        <Aside>{letter.body.slice(0, 300)}</Aside>
                      </>
                    ),
                  },
                  {
                    name: 'Run',
                    width: 122,
                    cell: (letter) => letter.workflowId && <RunLink id={letter.workflowId} />,
                  },
                  {
                    name: 'Actions',
                    heading: null,
                    width: 216,
                    cell: (letter) => (
                      <Group gap={6} justify="flex-end" wrap="nowrap">
                        <ActionButton Icon={mayOnlyRead ? Eye : Redo2} onClick={() => setReplaying({ letter })}>
                          {mayOnlyRead ? 'View' : 'Replay'}
                        </ActionButton>
                        <ActionButton Icon={Trash2} needs="operate" onClick={() => setDiscarding(letter)}>
                          Discard
                        </ActionButton>
                      </Group>
                    ),
                  },
                ]}
              />
            ) : (
              <Empty title={workflowId ? 'No dead letters for this run' : 'No dead letters'} Icon={MailCheck}>
                A message that fails is kept here with the reason, so that you can fix and replay it.
              </Empty>
            )}
            <Pager total={totalHits} isStale={deadLetters.isPlaceholderData} {...url.pager} />
          </Panel>
        )}
      </Loaded>
      {replaying && <ReplayDialog {...replaying} onDone={setReplayed} onClose={() => setReplaying(undefined)} />}
      {discarding && (
        <Confirm
          title="Discard this dead letter?"
          verb="Discard"
          danger
          done={(notice: Notice) => notice}
          onClose={() => setDiscarding(undefined)}
          onConfirm={(attempt) => discard(discarding, attempt)}
        >
          <Text inherit className="wrap">
            Message {discarding.messageId} of {discarding.source} is deleted permanently, and cannot be replayed.
          </Text>
        </Confirm>
      )}
    </Page>
  );
}
