import { Stack, Text, Title } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';

import { Loaded, TextLink } from '../components';
import { memberOf, valueAt } from '../editor/schema';
import { stepsOf, walk } from '../graph/steps';
import { definitionLink } from '../links';
import { policiesOf } from './policies';
import { latestWorkflowsQuery, schemaQuery } from './queries';
import type { Draft } from './useDraft';
import { Workbench } from './Workbench';

/** The workflows whose latest version has a task of this name, with no definition of its own. */
export function useUsers(name: unknown) {
  return useQuery({
    ...latestWorkflowsQuery,
    select: (workflows) =>
      workflows.filter((workflow) =>
        [...walk(stepsOf(workflow))].some(
          ({ path }) =>
            valueAt(workflow, [...path, 'name']) === name && !valueAt(workflow, [...path, 'taskDefinition']),
        ),
      ),
  });
}

function Meaning({ definition }: { definition: unknown }) {
  const { data: schema } = useQuery(schemaQuery('task'));
  const users = useUsers(memberOf(definition, 'name'));
  return (
    <Stack component="section" aria-label="What it means" p="md" gap="lg" fz="sm">
      {Object.entries(schema ? policiesOf(definition, schema) : {}).map(([title, sentences]) => (
        <Stack key={title} gap={4}>
          <Title order={2}>{title}</Title>
          {sentences.map((sentence) => (
            <div key={sentence}>{sentence}</div>
          ))}
        </Stack>
      ))}
      <Stack gap={4} align="flex-start">
        <Title order={2}>Used by</Title>
        <Loaded query={users}>
          {(workflows) =>
            workflows.length ? (
              workflows.map(({ name = '', version }) => (
                <TextLink key={name} to={definitionLink(name, version)} className="wrap">
                  {name}
                </TextLink>
              ))
            ) : (
              <Text inherit>No workflow uses it in its latest version.</Text>
            )
          }
        </Loaded>
      </Stack>
    </Stack>
  );
}

/** A task definition's text beside what its numbers come to. */
export function TaskDefBench({ draft }: { draft: Draft }) {
  return <Workbench draft={draft} beside={(definition) => <Meaning definition={definition} />} />;
}
