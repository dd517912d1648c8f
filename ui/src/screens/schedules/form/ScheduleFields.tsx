import { Autocomplete, Button, Checkbox, Group, NativeSelect, SimpleGrid, TextInput } from '@mantine/core';
import { Plus } from 'lucide-react';

import { parseJson, type Schemas } from '../../../api';
import { useWorkflowNames } from '../../../api/names';
import { JsonInput } from '../../../components';
import { POLICIES, policyOf } from '../health';
import { ZonedTimeInput } from '../ZonedTime';
import { hasOwnDefinition, problemsOf, zoneOf, type Edits, type Fields } from './fields';
import { TimingFields } from './TimingFields';

const POLICY_CHOICES = Object.entries(POLICIES).map(([value, { label }]) => ({ value, label }));
const PAIR = { cols: { base: 1, xs: 2 }, spacing: 'md', verticalSpacing: 'xs' };

interface Props {
  fields: Fields;
  /** The schedule as it would be saved. */
  text: string;
  isNew: boolean;
  onEdit: (edits: Edits) => void;
}

export function ScheduleFields({ fields, text, isNew, onEdit }: Props) {
  const { timings } = fields;
  const workflowNames = useWorkflowNames();
  const { scheduleStartTime, scheduleEndTime } = parseJson(text) as Schemas['WorkflowSchedule'];
  const [problems, zoneId, isInline] = [problemsOf(fields), zoneOf(timings), hasOwnDefinition(text)];
  const bound = (field: 'name' | 'description' | 'version' | 'overlapPolicy') => ({
    value: fields[field],
    onChange: (event: { currentTarget: { value: string } }) => onEdit({ [field]: event.currentTarget.value }),
  });
  return (
    <>
      <SimpleGrid {...PAIR}>
        <TextInput
          label="Name"
          required
          withAsterisk={false}
          readOnly={!isNew}
          variant={isNew ? 'default' : 'filled'}
          data-autofocus={isNew || undefined}
          {...bound('name')}
        />
        <TextInput label="Description" data-autofocus={!isNew || undefined} {...bound('description')} />
        <Autocomplete
          label="Workflow"
          required
          withAsterisk={false}
          disabled={isInline}
          description={isInline && 'The schedule holds its own definition, which is kept.'}
          inputWrapperOrder={['label', 'input', 'description']}
          data={workflowNames}
          limit={50}
          openOnFocus={false}
          value={fields.workflow}
          onChange={(workflow) => onEdit({ workflow })}
        />
        <TextInput
          label="Version"
          placeholder="The latest"
          inputMode="numeric"
          disabled={isInline}
          error={problems.version}
          {...bound('version')}
        />
      </SimpleGrid>
      {timings.map((timing, index) => (
        <TimingFields
          key={index}
          timing={timing}
          window={{ scheduleStartTime, scheduleEndTime }}
          number={timings.length > 1 ? index + 1 : undefined}
          onChange={(changed) => onEdit({ timings: timings.map((each, at) => (at === index ? changed : each)) })}
          onRemove={() => onEdit({ timings: timings.filter((_, at) => at !== index) })}
        />
      ))}
      <Group mt={-8}>
        <Button
          size="compact-xs"
          variant="subtle"
          leftSection={<Plus size={12} aria-hidden />}
          onClick={() => onEdit({ timings: [...timings, { cronExpression: '', zoneId }] })}
        >
          Add an expression
        </Button>
      </Group>
      <JsonInput
        label="Input"
        minRows={2}
        value={fields.input}
        error={problems.input}
        onChange={(input) => onEdit({ input })}
      />
      <SimpleGrid {...PAIR}>
        <NativeSelect
          label="Overlap policy"
          description={policyOf(fields.overlapPolicy).effect}
          inputWrapperOrder={['label', 'input', 'description']}
          data={POLICY_CHOICES}
          {...bound('overlapPolicy')}
        />
        <Checkbox
          mt={{ xs: 26 }}
          label="Catch up"
          description="After downtime, fire every missed time, and not only the oldest."
          checked={fields.catchesUp}
          onChange={(event) => onEdit({ catchesUp: event.currentTarget.checked })}
        />
        <ZonedTimeInput
          label="Start, optional"
          zoneId={zoneId}
          value={fields.start}
          onChange={(start) => onEdit({ start })}
        />
        <ZonedTimeInput label="End, optional" zoneId={zoneId} value={fields.end} onChange={(end) => onEdit({ end })} />
      </SimpleGrid>
    </>
  );
}
