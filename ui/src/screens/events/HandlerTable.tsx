import { Anchor, Group, Text } from '@mantine/core';
import { FlaskConical, History, Pause, Pencil, Play, Power, Trash2 } from 'lucide-react';

import { ActionButton, Aside, DataTable } from '../../components';
import { describeActions, type Handler, type Health } from './handlers';
import { LastOutcome, PauseFacts, StateBadges, WaitingCell } from './Health';

export type Job = 'show' | 'history' | 'try' | 'edit' | 'pause' | 'resume' | 'activate' | 'deactivate' | 'remove';

interface Props {
  rows: Health[];
  definitions: Map<string | undefined, Handler>;
  onOpen: (job: Job, name: string) => void;
}

function Buttons({ health: { name, paused, active }, onOpen }: { health: Health; onOpen: Props['onOpen'] }) {
  const opens = (job: Job) => ({ onClick: () => onOpen(job, name) });
  return (
    <Group gap={6} justify="flex-end">
      <ActionButton Icon={History} {...opens('history')}>
        History
      </ActionButton>
      <ActionButton Icon={FlaskConical} needs="validate" {...opens('try')}>
        Try
      </ActionButton>
      <ActionButton w={92} Icon={paused ? Play : Pause} needs="operate" {...opens(paused ? 'resume' : 'pause')}>
        {paused ? 'Resume' : 'Pause'}
      </ActionButton>
      <ActionButton Icon={Pencil} needs="deploy" {...opens('edit')}>
        Edit
      </ActionButton>
      <ActionButton w={108} Icon={Power} needs="deploy" {...opens(active ? 'deactivate' : 'activate')}>
        {active ? 'Deactivate' : 'Activate'}
      </ActionButton>
      <ActionButton w={92} Icon={Trash2} needs="deploy" {...opens('remove')}>
        Remove
      </ActionButton>
    </Group>
  );
}

export function HandlerTable({ rows, definitions, onOpen }: Props) {
  return (
    <DataTable
      label="Handlers"
      rows={rows}
      keyOf={(health) => health.name}
      columns={[
        { name: 'State', width: 144, cell: (health) => <StateBadges health={health} /> },
        {
          name: 'Name',
          wraps: true,
          cell: (health) => (
            <>
              <Anchor component="button" inherit fw={500} ta="left" onClick={() => onOpen('show', health.name)}>
                {health.name}
              </Anchor>
              <Aside>{health.event}</Aside>
              <Aside>{describeActions(definitions.get(health.name))}</Aside>
            </>
          ),
        },
        {
          name: 'Last outcome',
          wraps: true,
          cell: (health) => (
            <>
              {health.paused && (
                <Text inherit fw={500} lineClamp={3}>
                  <PauseFacts health={health} />
                </Text>
              )}
              <LastOutcome health={health} />
            </>
          ),
        },
        { name: 'Waiting', width: 150, wraps: true, cell: (health) => <WaitingCell health={health} /> },
        { name: 'Actions', heading: null, width: 310, cell: (health) => <Buttons health={health} onOpen={onOpen} /> },
      ]}
    />
  );
}
