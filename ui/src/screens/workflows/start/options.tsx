/** The parts of a start request besides its input. */

import { NativeSelect, NumberInput, SimpleGrid, Textarea, TextInput } from '@mantine/core';

import type { Schemas } from '../../../api';

const STRATEGIES = [
  { value: 'FAIL', label: 'Refuse to start' },
  { value: 'RETURN_EXISTING', label: 'Open that run' },
  { value: 'FAIL_ON_RUNNING', label: 'Refuse while that run is open' },
] as const;

export const NO_OPTIONS = {
  correlationId: '',
  idempotencyKey: '',
  strategy: 'FAIL' as (typeof STRATEGIES)[number]['value'],
  priority: '',
  domains: '',
};

type Options = typeof NO_OPTIONS;

function readDomains(text: string): Record<string, string> | undefined {
  const lines = text.split('\n').filter((line) => line.trim());
  const pairs = lines.flatMap((line) => {
    const [, task, domains] = /^\s*(\S.*?)\s*=\s*(\S.*?)\s*$/.exec(line) ?? [];
    return task && domains ? [[task, domains] as const] : [];
  });
  return pairs.length === lines.length ? Object.fromEntries(pairs) : undefined;
}

/** Undefined while a field has a problem. */
export function requestOf(options: Options): Schemas['StartWorkflowRequest'] | undefined {
  const taskToDomain = readDomains(options.domains);
  const idempotencyKey = options.idempotencyKey.trim() || undefined;
  return (
    taskToDomain && {
      correlationId: options.correlationId.trim() || undefined,
      idempotencyKey,
      idempotencyStrategy: idempotencyKey ? options.strategy : undefined,
      priority: Number(options.priority),
      taskToDomain,
    }
  );
}

export function OptionFields({ options, onChange }: { options: Options; onChange: (options: Options) => void }) {
  const bound = (key: keyof Options) => ({
    value: options[key],
    onChange: (event: { target: { value: string } }) => onChange({ ...options, [key]: event.target.value }),
  });
  return (
    <>
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
        <TextInput label="Correlation id" description="Your own id, to search by" {...bound('correlationId')} />
        <NumberInput
          label="Priority"
          description="0 to 99; workers get the highest first"
          placeholder="0"
          max={99}
          allowDecimal={false}
          allowNegative={false}
          clampBehavior="strict"
          hideControls
          value={options.priority}
          onChange={(priority) => onChange({ ...options, priority: String(priority) })}
        />
        <TextInput label="Idempotency key" {...bound('idempotencyKey')} />
        <NativeSelect
          label="If a run has used the key"
          data={STRATEGIES}
          disabled={!options.idempotencyKey}
          {...bound('strategy')}
        />
      </SimpleGrid>
      <Textarea
        label="Task domains"
        description="One task to a line, with the domains to try. * stands for every task."
        placeholder="charge_card = canary, stable"
        autosize
        maxRows={6}
        spellCheck={false}
        error={!readDomains(options.domains) && 'Write each line as task = domain.'}
        {...bound('domains')}
      />
    </>
  );
}
