import { Text } from '@mantine/core';

import type { Schemas } from '../api';
import { TextLink } from '../components';
import { counted } from '../format';
import { runLink } from '../links';
import { ShortList } from './ShortList';

type Usage = Schemas['Usage'];
type Effect = Schemas['UsingRun']['effect'];

const READS: Record<Usage['kind'], string> = {
  task: 'read it from the server on reaching a task that needs it',
  workflow: 'start it later, with no copy of it',
  secret: 'read it whenever a task needs it',
  environment: 'read it whenever a task needs it',
  webhook: 'send to it',
};

function sentence(effect: Effect, count: number, kind: Usage['kind']) {
  const runs = counted(count, 'open run');
  const copy = count === 1 ? 'has its own copy' : 'have their own copy';
  switch (effect) {
    case 'affected':
      return `${runs} would be affected, and may still ${READS[kind]}:`;
    case 'unknown':
      return `${runs} may be affected, on reaching a dynamic fork or another task that takes a name from data:`;
    case 'limitsOnly':
      return `${runs} would be affected only by its rate and concurrency limits, which are read live:`;
    case 'ownCopy':
      return `${runs} ${copy}, and would go on with that:`;
  }
}

const lineOf = (run: Schemas['UsingRun']) => (
  <>
    <TextLink to={runLink(run.workflowId)} title={run.workflowId} ff="monospace" fz="xs" underline="always">
      …{run.workflowId.slice(-12)}
    </TextLink>{' '}
    {run.workflowName}, version {run.workflowVersion}
    {run.status === 'PAUSED' && ' (paused)'}
  </>
);

export function UsingRuns({ usage: { kind, openRuns } }: { usage: Usage }) {
  const effects = (['affected', 'unknown', 'limitsOnly', 'ownCopy'] as const).filter((effect) => openRuns[effect]);
  return (
    <>
      {effects.map((effect) => (
        <div key={effect}>
          <Text inherit fw={effect === 'ownCopy' ? undefined : 600}>
            {sentence(effect, openRuns[effect], kind)}
          </Text>
          <ShortList
            items={openRuns.runs.filter((run) => run.effect === effect).map(lineOf)}
            total={openRuns[effect]}
          />
        </div>
      ))}
      {openRuns.unexamined > 0 ? (
        <Text inherit>
          The server did not examine {counted(openRuns.unexamined, 'open run')}, which may use it too.
        </Text>
      ) : (
        !openRuns.count && <Text inherit>No open run uses it.</Text>
      )}
    </>
  );
}
