import { Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { RotateCw, Unplug } from 'lucide-react';
import { useState } from 'react';

import { api, serverNow, type Schemas } from '../../api';
import { ActionButton, Aside, Confirm, DataTable, Empty, Loaded, Page, Panel, Time } from '../../components';
import { counted } from '../../format';

type Circuit = Schemas['CircuitView'];

const REFRESH_MS = 2000;
const MAX_COUNTED = 10_000;
const KINDS: Record<string, string> = { outbox: 'Outgoing messages', http: 'HTTP tasks' };

const nounOf = ({ kind }: Circuit) => (kind === 'outbox' ? 'message' : 'call');

function Peer({ peer, kind }: Circuit) {
  return (
    <>
      <Text inherit fw={500}>
        {peer}
      </Text>
      <Aside>{KINDS[kind] ?? `${kind} tasks`}</Aside>
    </>
  );
}

function NextProbe({ probing, nextProbeTime, waiting, failedProbes }: Circuit) {
  const isPaused = nextProbeTime && nextProbeTime > serverNow();
  return (
    <>
      {probing ? 'Under way' : isPaused ? <Time value={nextProbeTime} /> : waiting ? 'Due' : 'When work comes'}
      {failedProbes > 0 && <Aside>{`${counted(failedProbes, 'probe')} failed`}</Aside>}
    </>
  );
}

function CircuitTable({ rows, onTry }: { rows: Circuit[]; onTry: (circuit: Circuit) => void }) {
  return (
    <DataTable
      label="Open circuits"
      rows={rows}
      keyOf={({ kind, peer }) => `${kind} ${peer}`}
      columns={[
        { name: 'Destination or peer', wraps: true, cell: (row) => <Peer {...row} /> },
        { name: 'Last error', wraps: true, cell: (row) => row.lastError },
        { name: 'Opened', width: 120, cell: (row) => <Time value={row.openTime} /> },
        {
          name: 'Waiting',
          width: 150,
          cell: (row) => `${row.waiting >= MAX_COUNTED ? 'At least ' : ''}${counted(row.waiting, nounOf(row))}`,
        },
        { name: 'Next probe', width: 140, cell: (row) => <NextProbe {...row} /> },
        {
          name: 'Actions',
          heading: null,
          width: 116,
          right: true,
          cell: (row) => (
            <ActionButton
              Icon={RotateCw}
              needs="operate"
              aria-label={`Try now: ${row.peer}`}
              whyNot={row.probing && 'A probe is under way.'}
              onClick={() => onTry(row)}
            >
              Try now
            </ActionButton>
          ),
        },
      ]}
    />
  );
}

function TryNow({ circuit, onClose }: { circuit: Circuit; onClose: () => void }) {
  const { peer } = circuit;
  return (
    <Confirm
      title={`Try ${peer} now?`}
      verb="Try now"
      onClose={onClose}
      onConfirm={() => api.post('/api/podium/circuits/{peer}/probe', { path: { peer } })}
      done={(circuits) =>
        circuits.some((each) => each.waiting)
          ? `A probe of ${peer} is due now.`
          : `The next ${nounOf(circuit)} for ${peer} will be tried at once.`
      }
    >
      <Text inherit>
        One waiting {nounOf(circuit)} is tried now, even if a Retry-After header asked for a longer pause. If it gets
        through, the circuit closes and the rest follow.
      </Text>
    </Confirm>
  );
}

export function CircuitsPage() {
  const [trying, setTrying] = useState<Circuit>();
  const circuits = useQuery({
    queryKey: ['circuits'],
    queryFn: ({ signal }) => api.get('/api/podium/circuits', { signal }),
    refetchInterval: REFRESH_MS,
  });
  return (
    <Page
      title="Circuits"
      description="Destinations and peers that are failing. Their work waits, and uses no retries."
    >
      <Loaded query={circuits}>
        {({ total, results }) => (
          <Panel>
            {total ? (
              <CircuitTable rows={results} onTry={setTrying} />
            ) : (
              <Empty title="No circuit is open" Icon={Unplug}>
                A circuit opens when several calls in a row find a broker, a webhook or a host down or overloaded.
              </Empty>
            )}
            {total > results.length && (
              <Text p="sm" size="xs" c="dimmed">
                These are the oldest {results.length} of {counted(total, 'open circuit')}.
              </Text>
            )}
          </Panel>
        )}
      </Loaded>
      {trying && <TryNow circuit={trying} onClose={() => setTrying(undefined)} />}
    </Page>
  );
}
