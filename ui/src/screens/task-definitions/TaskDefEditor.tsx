import { Stack, Title } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';

import { policiesOf } from './policies';
import { schemaQuery } from '../../definitions/queries';
import { Usage } from '../../definitions/Usage';
import type { Draft } from '../../definitions/useDraft';
import { DefinitionEditor } from '../../definitions/DefinitionEditor';

function PolicySummary({ definition, name }: { definition: unknown; name?: string }) {
  const { data: schema } = useQuery(schemaQuery('task'));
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
      {name !== undefined && (
        <Stack gap={4}>
          <Title order={2}>Usage</Title>
          <Usage kind="task" name={name} />
        </Stack>
      )}
    </Stack>
  );
}

/** A task definition's editor, beside a description of its retries, timeouts and limits. A new one has no `name`. */
export function TaskDefEditor({ draft, name }: { draft: Draft; name?: string }) {
  return <DefinitionEditor draft={draft} beside={(definition) => <PolicySummary {...{ definition, name }} />} />;
}
