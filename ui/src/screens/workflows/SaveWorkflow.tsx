import { Radio, Stack, Text } from '@mantine/core';
import { useQuery, useQueryClient, type QueryClient } from '@tanstack/react-query';
import { applyEdits, modify } from 'jsonc-parser';
import { useState } from 'react';

import { api, ApiError } from '../../api';
import { Confirm, Loaded, useLeave, type Attempt } from '../../components';
import { scalarOf } from '../../editor/schema';
import { definitionLink } from '../../links';
import { countOpen, openRunsQuery, versionsQuery } from '../../definitions/queries';
import { SaveWarnings } from '../../definitions/saving';
import { readWorkflow } from '../../definitions/stored';
import type { Draft } from '../../definitions/useDraft';
import { Changes, isRefusal, isStored, useSave, Warning } from '../../definitions/useSave';
import { openRunsKeep } from './labels';

interface Props {
  draft: Draft;
  /** The version that is being edited, unless the workflow is a new one. */
  edited?: { name: string; version: number };
  onClose: () => void;
}

const withVersion = (text: string, version: number) =>
  applyEdits(text, modify(text, ['version'], version, { getInsertionIndex: () => 1 }));

const versionsOf = async (queries: QueryClient, name: string) =>
  (await queries.fetchQuery(versionsQuery(name))).map((each) => each.version);

/** What the server has under the draft's name: the version in its text, and the latest. */
async function readSaved(queries: QueryClient, { name, parsed, base }: Draft, written: number) {
  const numbers = await versionsOf(queries, name);
  const number = numbers.at(-1);
  const own = numbers.includes(written) ? await readWorkflow(queries, name, written) : undefined;
  if (number === undefined) return { own };
  const stored = own && number === written ? own : await readWorkflow(queries, name, number);
  const holdsText =
    number >= written &&
    stored.text !== base.text &&
    (await isStored('workflow', name, withVersion(parsed.text, number)));
  return { own, latest: { ...stored, number, holdsText } };
}

/** Saves under the name and version in the text, so changing the name saves a copy. */
export function SaveWorkflow({ draft, edited, onClose }: Props) {
  const queries = useQueryClient();
  const leave = useLeave();
  const { name, parsed } = draft;
  const written = Number(scalarOf(parsed.value, 'version') ?? 1);
  const from = edited?.name === name ? edited.version : undefined;
  const [wantsOverwrite, setOverwrite] = useState(false);

  // This is read again only after a refusal. A press after a lost answer must ask for the same version as before.
  const saved = useQuery({
    queryKey: ['save-workflow', name],
    queryFn: () => readSaved(queries, draft, written),
    staleTime: 'static',
    gcTime: 0,
  });
  const { own, latest } = saved.data ?? {};
  const overwrite = wantsOverwrite && Boolean(own);
  const next = latest?.holdsText ? latest.number : (latest?.number ?? 0) + 1;
  const version = own && !overwrite ? next : written;
  const text = version === written ? parsed.text : withVersion(parsed.text, version);

  const saving = useSave({
    noun: 'definition',
    id: `${version} ${overwrite}`,
    base: overwrite ? (from === written ? draft.base : own) : saved.data && null,
    text,
    read: () => readWorkflow(queries, name, version),
    // `expects` guards a new version too. Without `overwrite`, a version that exists would be a 409 and not a 412.
    write: (expects) => api.post('/api/metadata/workflow', { rawBody: text, query: { overwrite: true }, expects }),
    holds: () => isStored('workflow', name, text),
  });

  async function addVersion(attempt: Attempt) {
    const numbers = await versionsOf(queries, name);
    const isAsShown = numbers.at(-1) === latest?.number && (await isLatestAsShown());
    try {
      if (isAsShown || numbers.includes(version)) return await saving.save(attempt);
    } catch (error) {
      if (!isRefusal(error, 412)) throw error;
    }
    await saved.refetch({ throwOnError: true });
    throw new ApiError(
      412,
      'No version was added, because someone else has changed this workflow. Your text is kept. Compare the two before you save again.',
    );
  }

  async function isLatestAsShown() {
    return !latest || (await readWorkflow(queries, name, latest.number)).text === latest.text;
  }

  async function save(attempt: Attempt) {
    await (overwrite ? saving.save(attempt) : addVersion(attempt));
    await queries.invalidateQueries({ queryKey: ['definitions'] });
    onClose();
    draft.discard();
    await leave(definitionLink(name, version));
  }

  const compared = overwrite && own ? { ...own, number: written } : latest;
  const conflict = overwrite ? saving.conflict : null;
  // The edited version as it is now. Where it is neither of these two, the warning of a newer version applies.
  const origin = from === written ? own : latest?.number === from ? latest : undefined;
  return (
    <Confirm
      title={`Save ${name}`}
      verb={overwrite ? `Overwrite version ${version}` : `Save as version ${version}`}
      done={`Saved version ${version} of ${name}.`}
      danger={overwrite}
      disabled={!saving.isReady}
      size={latest ? '60rem' : 'md'}
      onConfirm={save}
      onClose={onClose}
    >
      <SaveWarnings draft={draft} replaced={!conflict && !latest?.holdsText ? origin : undefined} />
      {latest && !latest.holdsText && (from === undefined || latest.number > from) && (
        <Warning>
          {from === undefined
            ? `A workflow has this name already. Its latest version is ${latest.number}.`
            : `There is a newer version, ${latest.number}. You edited version ${from}, so the changes of version ${latest.number} are not in your text.`}
        </Warning>
      )}
      <Loaded query={saved}>
        {() =>
          own ? (
            <HowToSave {...{ name, written, next, overwrite }} holdsText={latest?.holdsText} onChange={setOverwrite} />
          ) : (
            <Text size="sm">
              {latest
                ? `This adds version ${written}. Whatever asks for the latest version then gets version ${Math.max(latest.number, written)}.`
                : 'No workflow has this name yet, so this registers a new one.'}
            </Text>
          )
        }
      </Loaded>
      {conflict ??
        (compared && <Changes label={`Version ${compared.number} as saved`} stored={compared.text} text={text} />)}
    </Confirm>
  );
}

interface ChoiceProps {
  name: string;
  written: number;
  next: number;
  holdsText?: boolean;
  overwrite: boolean;
  onChange: (overwrite: boolean) => void;
}

function HowToSave({ name, written, next, holdsText, overwrite, onChange }: ChoiceProps) {
  const { data: openRuns } = useQuery(openRunsQuery(name));
  const open = openRuns && countOpen(openRuns, written);
  return (
    <Radio.Group aria-label="How to save" value={String(overwrite)} onChange={(value) => onChange(value === 'true')}>
      <Stack gap="sm">
        <Radio
          value="false"
          label={holdsText ? `Keep version ${next}` : `Save as a new version, ${next}`}
          description={
            holdsText
              ? 'It holds this text already, so no version is added.'
              : 'Whatever asks for the latest version gets it from now on. Open runs keep the copies that they have.'
          }
        />
        <Radio
          value="true"
          label={`Overwrite version ${written}`}
          description={`Its current definition is lost. ${openRunsKeep(open)} Changed limits apply within seconds.`}
        />
      </Stack>
    </Radio.Group>
  );
}
