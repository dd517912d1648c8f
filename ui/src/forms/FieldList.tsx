import { ActionIcon, Box, Button, Fieldset, Group, Input, Stack } from '@mantine/core';
import { Plus, X } from 'lucide-react';
import { useRef } from 'react';

import type { Entry } from './entries';
import { FieldInput } from './FieldInput';
import type { Field } from './fields';

interface Props {
  field: Field;
  onChange: (entry: Entry) => void;
  errorOf: (field: Field) => string | undefined;
}

function AnyField(props: Props) {
  const { field, errorOf, ...rest } = props;
  if (field.control) return <FieldInput {...rest} field={field} control={field.control} error={errorOf(field)} />;
  return (
    <Fieldset legend={field.label} p="sm" miw={0} bg="transparent" classNames={{ legend: 'wrap' }}>
      {field.description && <Input.Description mb="xs">{field.description}</Input.Description>}
      <FieldList {...props} />
    </Fieldset>
  );
}

/** The members of an object, or the items of a list. */
export function FieldList({ field, onChange, ...rest }: Props) {
  const addButton = useRef<HTMLButtonElement>(null);
  const { members, items = [], isGiven } = field.entry;
  const error = rest.errorOf(field);
  // A fixed member that the schema does not describe has nothing to add to the choice that fixed it.
  const shown = field.children.filter((child) => !child.isFixed || child.control?.kind === 'choice');
  if (!shown.length && !field.isList && !error) return null;

  function remove(index: number) {
    onChange({ isGiven, items: items.filter((_, at) => at !== index) });
    addButton.current?.focus();
  }

  return (
    <Stack gap="sm">
      {shown.map((child, index) => {
        const key = child.path.at(-1) ?? '';
        if (!field.isList) {
          const change = (entry: Entry) => onChange({ isGiven, members: new Map(members).set(key, entry) });
          return <AnyField key={key} {...rest} field={child} onChange={change} />;
        }
        const change = (entry: Entry) =>
          onChange({ isGiven, items: items.map((old, at) => (at === index ? entry : old)) });
        return (
          <Group key={key} gap="xs" wrap="nowrap" align="flex-start">
            <Box flex={1} miw={0}>
              <AnyField {...rest} field={child} onChange={change} />
            </Box>
            <ActionIcon
              variant="default"
              size={36}
              mt={22}
              aria-label={`Remove ${child.label}`}
              onClick={() => remove(index)}
            >
              <X size={14} aria-hidden />
            </ActionIcon>
          </Group>
        );
      })}
      {field.isList && (
        <Button
          ref={addButton}
          variant="default"
          size="xs"
          mr="auto"
          aria-label={`Add an item to ${field.label}`}
          leftSection={<Plus size={14} aria-hidden />}
          onClick={() => onChange({ isGiven, items: [...items, {}] })}
        >
          Add an item
        </Button>
      )}
      {error && <Input.Error role="status">{error}</Input.Error>}
    </Stack>
  );
}
