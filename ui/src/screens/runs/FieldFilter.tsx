import { Alert, Group, NativeSelect } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Hourglass } from 'lucide-react';

import { api, type Schemas } from '../../api';
import { FilterInput, Time } from '../../components';
import type { Filters } from './filters';

const MAX_FIELDS = 1000;
const MAX_NOTICES = 3;

/** The indexed fields of the chosen workflow, or of every workflow. */
export function useIndexedFields({ name }: Filters) {
  const workflowType = name && !name.includes('*') ? name : undefined;
  const fields = useQuery({
    queryKey: ['indexed-fields', workflowType],
    queryFn: ({ signal }) =>
      api.get('/api/podium/indexed-fields', { query: { workflowType, size: MAX_FIELDS }, signal }),
    refetchInterval: ({ state }) => state.data?.results.some((each) => each.indexing) && 2000,
  });
  return fields.data?.results ?? [];
}

/** A search by a business key. It is offered once a definition has `indexedFields`. */
export function FieldFilter({ filters, onChange }: { filters: Filters; onChange: (to: Partial<Filters>) => void }) {
  const offered = useIndexedFields(filters).map((each) => each.field);
  const fields = [...new Set([...offered, filters.field])].filter(Boolean).sort();
  const field = filters.field || fields[0];
  if (!field) return null;
  return (
    <Group gap={4} wrap="nowrap" maw="100%">
      <NativeSelect
        size="xs"
        aria-label="Indexed field"
        maw={200}
        data={fields}
        value={field}
        onChange={(event) => onChange({ field: event.currentTarget.value })}
      />
      <FilterInput
        label="Value"
        placeholder="Its exact value"
        w={150}
        value={filters.value}
        onChange={(value) => onChange({ field, value })}
      />
    </Group>
  );
}

export function IndexingProgress({ unfinished }: { unfinished: Schemas['IndexedFieldView'][] }) {
  if (!unfinished.length) return null;
  return (
    <Alert color="blue" py="xs" role="status" icon={<Hourglass size={16} />} title="Older runs are being indexed">
      {unfinished.slice(0, MAX_NOTICES).map(({ workflowType, field, indexedUntil }) => (
        <div key={`${workflowType} ${field}`} className="wrap">
          {field} of {workflowType}:{' '}
          {indexedUntil ? (
            <>
              done for runs that started up to <Time value={indexedUntil} absolute />.
            </>
          ) : (
            'about to begin.'
          )}
        </div>
      ))}
      {unfinished.length > MAX_NOTICES && <div>And {unfinished.length - MAX_NOTICES} more.</div>}A search by such a
      field gets its answer when that is done.
    </Alert>
  );
}
