import { Alert, Button, NativeSelect } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { ChevronDown, ChevronRight } from 'lucide-react';
import { useMemo, useRef, useState } from 'react';
import { useNavigate } from 'react-router';

import { readJsonObject } from '../../../api';
import { Confirm, Loaded, type Attempt } from '../../../components';
import { versionsQuery } from '../../../definitions/queries';
import { SchemaForm, useSchemaForm, withFallbacks } from '../../../forms';
import { runLink } from '../../../links';
import { versionChoices } from '../labels';
import { readInputForm, sourceOf } from './inputForm';
import { NO_OPTIONS, OptionFields, requestOf } from './options';
import { startOnce, type Press } from './starting';

export function StartDialog({ name, version: first, onClose }: { name: string; version: number; onClose: () => void }) {
  const navigate = useNavigate();
  const [version, setVersion] = useState(first);
  const [options, setOptions] = useState(NO_OPTIONS);
  const [showsOptions, setShowsOptions] = useState(false);
  const presses = useRef<Press[]>([]);
  const { data: versions } = useQuery(versionsQuery(name));
  const declared = useQuery({
    queryKey: ['definitions', 'form', name, version],
    queryFn: () => readInputForm(name, version),
    gcTime: 0,
  });
  const source = useMemo(() => sourceOf(declared.data), [declared.data]);
  const form = useSchemaForm(source);
  const request = requestOf(options);
  const isLenient = declared.data?.isEnforced === false;

  async function start(attempt: Attempt) {
    const expected = withFallbacks(readJsonObject(form.json).value ?? {}, source);
    const wanted = { request: { name, version, ...request }, input: form.json, expected };
    const { id, notice } = await startOnce(wanted, attempt, presses.current);
    await navigate(runLink(id));
    return notice;
  }

  const versionField = (
    <NativeSelect
      aria-label="Version to start"
      size="xs"
      data={versions ? versionChoices(versions) : [{ value: String(version), label: `Version ${version}` }]}
      value={version}
      onChange={(event) => setVersion(Number(event.target.value))}
    />
  );
  const footnote = form.root.children.length
    ? 'An empty field is left out.'
    : 'This workflow declares no inputs. To give it some, choose JSON.';

  return (
    <Confirm
      title={`Start ${name}`}
      verb="Start"
      size="lg"
      disabled={!declared.data || !request || (isLenient ? form.isUnreadable : !form.canSubmit)}
      isEdited={form.isEdited}
      done={(notice) => notice}
      onConfirm={start}
      onClose={onClose}
    >
      {declared.data?.missingSchema && (
        <Alert color="yellow" py="xs">
          The input schema “{declared.data.missingSchema}” is not registered, so its fields are not shown.
        </Alert>
      )}
      <SchemaForm form={form} label="Input" heading={versionField} footnote={declared.data && footnote} />
      <Loaded query={declared}>
        {({ isEnforced }) =>
          !isEnforced &&
          form.violations.length > 0 && (
            <Alert color="yellow" py="xs">
              The input does not fit the schema. This workflow does not enforce it, so the run would start all the same.
            </Alert>
          )
        }
      </Loaded>
      <Button
        variant="transparent"
        size="compact-sm"
        c="var(--mantine-color-anchor)"
        px={0}
        mr="auto"
        styles={{ label: { whiteSpace: 'normal', textAlign: 'left' } }}
        leftSection={showsOptions ? <ChevronDown size={14} aria-hidden /> : <ChevronRight size={14} aria-hidden />}
        aria-expanded={showsOptions || !request}
        onClick={() => setShowsOptions(!showsOptions)}
      >
        Correlation id, idempotency, priority and domains
      </Button>
      {(showsOptions || !request) && <OptionFields options={options} onChange={setOptions} />}
    </Confirm>
  );
}
