import { Code, Text } from '@mantine/core';

import type { Schemas } from '../api';
import { TextLink } from '../components';
import { counted } from '../format';
import { definitionLink, handlerLink, scheduleLink, taskDefLink } from '../links';
import { ShortList } from './ShortList';

type User = Schemas['UsingDefinition'];

const WAYS: Record<Schemas['UsagePlace']['way'], string> = {
  task: 'the task',
  dynamicTask: 'the dynamic task',
  dynamicFork: 'the dynamic fork',
  subWorkflow: 'the sub-workflow task',
  startWorkflow: 'starts it',
  failureWorkflow: 'its failure workflow',
  expression: 'an expression',
  runtimeMetadata: 'runtimeMetadata',
  sink: 'the sink',
  statusListener: 'status notifications',
  event: 'handles its calls',
};
const NAMED_AFTER_TASK = ['task', 'dynamicTask', 'dynamicFork', 'subWorkflow'];
const VERSIONS = { latest: 'the latest version', any: 'a version from data' };

function describe({ way, taskReferenceName: task, version, isLimitsOnly }: Schemas['UsagePlace']) {
  const where = task ? `${WAYS[way]}${NAMED_AFTER_TASK.includes(way) ? '' : ' in'} “${task}”` : WAYS[way];
  if (isLimitsOnly) return `${where} (limits only)`;
  if (version == null) return where;
  return `${where} (${typeof version === 'number' ? `version ${version}` : VERSIONS[version]})`;
}

function nameOf({ kind, name, version, isLatest }: User) {
  const link = (to: string) => (
    <TextLink to={to} inherit underline="always">
      {name}
    </TextLink>
  );
  switch (kind) {
    case 'workflow':
      return (
        <>
          {link(definitionLink(name, version ?? undefined))}, version {version}
          {isLatest ? '' : ' (older)'}
        </>
      );
    case 'task':
      return <>Task definition {link(taskDefLink(name))}</>;
    case 'handler':
      return <>Handler {link(handlerLink(name))}</>;
    case 'schedule':
      return <>Schedule {link(scheduleLink(name))}</>;
    case 'server':
      return (
        <>
          Server setting <Code>{name}</Code>
        </>
      );
  }
}

const lineOf = (user: User) => (
  <>
    {nameOf(user)}
    <Text span inherit c="dimmed">
      : {user.places.map(describe).join(', ')}
    </Text>
  </>
);

export function UsingDefinitions({ usage }: { usage: Schemas['Usage'] }) {
  const { usedBy, usedByCount, namedByData, namedByDataCount } = usage;
  return (
    <>
      {usedByCount ? (
        <div>
          <Text inherit fw={600}>
            Used by {counted(usedByCount, 'definition')}:
          </Text>
          <ShortList items={usedBy.map(lineOf)} total={usedByCount} />
        </div>
      ) : (
        <Text inherit>No definition uses it.</Text>
      )}
      {namedByDataCount > 0 && (
        <div>
          <Text inherit>
            Names that come from data cannot be known, so {counted(namedByDataCount, 'definition')} may use it:
          </Text>
          <ShortList items={namedByData.map(lineOf)} total={namedByDataCount} />
        </div>
      )}
    </>
  );
}
