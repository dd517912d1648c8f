import { Checkbox, Group, NativeSelect, SimpleGrid, Text, TextInput } from '@mantine/core';
import { Plus } from 'lucide-react';

import { stringifyJson } from '../../api';
import { ActionButton, JsonInput } from '../../components';
import { ACTION_TEMPLATES, readActions, type Draft } from './draft';

const LANGUAGES = [
  { value: '', label: 'JavaScript' },
  { value: 'python', label: 'Python' },
  { value: 'value-param', label: 'Name of a member' },
];

interface Props {
  draft: Draft;
  onChange: (changes: Partial<Draft>) => void;
  isNew: boolean;
  nameProblem?: string | false;
}

export function HandlerFields({ draft, onChange, isNew, nameProblem }: Props) {
  const actions = readActions(draft.actions);
  const isListed = LANGUAGES.some(({ value }) => value === draft.evaluatorType);
  const bound = (field: 'name' | 'event' | 'evaluatorType') => ({
    value: draft[field],
    onChange: (event: { currentTarget: { value: string } }) => onChange({ [field]: event.currentTarget.value }),
  });
  return (
    <>
      <SimpleGrid cols={{ base: 1, sm: 2 }}>
        <TextInput
          label="Name"
          description="It cannot be changed later."
          readOnly={!isNew}
          variant={isNew ? undefined : 'filled'}
          error={nameProblem}
          data-autofocus
          {...bound('name')}
        />
        <TextInput label="Event" description="Such as sqs:queue, kafka:topic or webhook:name" {...bound('event')} />
        <JsonInput
          label="Condition"
          description="Optional. The message is $, as in $.amount > 0"
          minRows={1}
          value={draft.condition}
          onChange={(condition) => onChange({ condition })}
        />
        <NativeSelect
          label="Language"
          description="How the condition is read."
          data={isListed ? LANGUAGES : [...LANGUAGES, draft.evaluatorType]}
          {...bound('evaluatorType')}
        />
      </SimpleGrid>
      <JsonInput
        label="Actions"
        description="A JSON list, run in order. ${id} reads the message's member id."
        maxRows={14}
        value={draft.actions}
        error={actions.problem}
        onChange={(text) => onChange({ actions: text })}
      />
      <Group gap={6} role="group" aria-label="Add an action">
        <Text size="xs" c="dimmed">
          Add:
        </Text>
        {Object.entries(ACTION_TEMPLATES).map(([action, fields]) => (
          <ActionButton
            key={action}
            Icon={Plus}
            whyNot={actions.problem && 'Correct the actions first.'}
            onClick={() =>
              onChange({ actions: stringifyJson([...(actions.value ?? []), { action, [action]: fields }], 2) })
            }
          >
            {action.replaceAll('_', ' ')}
          </ActionButton>
        ))}
      </Group>
      <Checkbox
        label="Active"
        description="An active handler also takes the messages that already wait for its event."
        checked={draft.active}
        onChange={(event) => onChange({ active: event.currentTarget.checked })}
      />
    </>
  );
}
