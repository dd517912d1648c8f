import { Button, Checkbox, Group, NativeSelect, Pill } from '@mantine/core';
import { Search } from 'lucide-react';

import { useWorkflowNames } from '../../api/names';
import { FilterInput, formatTime } from '../../components';
import { FieldFilter } from './FieldFilter';
import { FILTERS, PERIODS, type Filters } from './filters';

const describeTime = (text: string) =>
  /^\d{1,15}$/.test(text) ? `since ${formatTime(Number(text))}` : `in the last ${text}`;

export function FilterBar({ filters, onChange }: { filters: Filters; onChange: (changes: Partial<Filters>) => void }) {
  const names = useWorkflowNames();
  const bound = (name: keyof Filters) => ({
    value: filters[name],
    onChange: (value: string) => onChange({ [name]: value }),
  });
  const periods = [...new Set([...PERIODS.keys(), filters.since])].filter(Boolean);
  // These filters are set only by links from other screens, and have no input.
  const linked = {
    version: filters.version && `Version ${filters.version}`,
    ended: filters.ended && `Ended ${describeTime(filters.ended)}`,
  };
  return (
    <>
      <Group gap="xs" role="search">
        <FilterInput label="Workflow" suggestions={names} w={190} {...bound('name')} />
        <FilterInput label="Correlation id" w={150} {...bound('correlationId')} />
        <FieldFilter filters={filters} onChange={onChange} />
        <FilterInput
          label="Text"
          placeholder="Text in ids, payloads or reasons"
          leftSection={<Search size={14} />}
          flex={1}
          miw={220}
          {...bound('text')}
        />
        <FilterInput label="Query" placeholder="Query, such as priority > 5" flex={1} miw={220} {...bound('query')} />
      </Group>
      <Group gap="sm" mih={22} mt={-6}>
        <NativeSelect
          size="xs"
          aria-label="Started"
          value={filters.since}
          onChange={(event) => onChange({ since: event.currentTarget.value })}
          data={[
            { value: '', label: 'Started at any time' },
            ...periods.map((value) => ({ value, label: `Started ${describeTime(value)}` })),
          ]}
        />
        <Checkbox
          size="xs"
          label="Hide sub-workflows"
          checked={Boolean(filters.top)}
          onChange={(event) => onChange({ top: event.currentTarget.checked ? 'true' : '' })}
        />
        {Object.entries(linked).map(
          ([name, label]) =>
            label && (
              <Pill
                key={name}
                withRemoveButton
                onRemove={() => onChange({ [name]: '' })}
                removeButtonProps={{ 'aria-label': `Remove the filter: ${label}`, 'aria-hidden': false, tabIndex: 0 }}
              >
                {label}
              </Pill>
            ),
        )}
        {Object.values(filters).some(Boolean) && (
          <Button
            size="compact-xs"
            variant="subtle"
            onClick={() => onChange(Object.fromEntries(FILTERS.map((name) => [name, ''])))}
          >
            Clear filters
          </Button>
        )}
      </Group>
    </>
  );
}
