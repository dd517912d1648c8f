import { Box, Group, NativeSelect, Tabs } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { History, Play, SearchX } from 'lucide-react';
import { useMemo, useState } from 'react';
import { Navigate, useSearchParams } from 'react-router';

import type { Schemas } from '../../api';
import { ActionButton, Empty, Loaded, Page, Panel, TextLink, ToneBadge } from '../../components';
import { memberOf } from '../../editor/schema';
import { parseText } from '../../editor/text';
import { definitionLink, runsLink } from '../../links';
import { useNameInUrl } from '../../definitions/useNameInUrl';
import { OpenRunsLink } from './OpenRunsLink';
import { countOpen, openRunsQuery, versionsQuery } from '../../definitions/queries';
import { SaveWorkflow } from './SaveWorkflow';
import { SaveButton, UnsavedBadge } from '../../definitions/saving';
import { StartRun } from './start/StartRun';
import { workflowTextQuery } from '../../definitions/stored';
import { keptEdit } from '../../definitions/keptEdits';
import { Usage } from '../../definitions/Usage';
import type { Stored } from '../../definitions/useSave';
import { useDraft } from '../../definitions/useDraft';
import { Versions } from './Versions';
import { versionChoices } from './labels';
import { WorkflowEditor } from './WorkflowEditor';

const TABS = ['definition', 'versions', 'usage'];

const draftId = (name: string, version: number) => `workflow ${version} ${name}`;

export function WorkflowPage() {
  const name = useNameInUrl();
  const [search] = useSearchParams();
  const versions = useQuery(versionsQuery(name));
  const asked = search.get('version') ?? '';
  const version = Number(asked);
  const isNamed = /^-?\d+$/.test(asked);
  const exists = isNamed && Boolean(versions.data?.some((each) => each.version === version));
  // A fetched text stays in the cache, so a deletion by someone else does not discard the edits.
  const text = useQuery({ ...workflowTextQuery(name, version), enabled: exists });
  // Edits from before a reload are shown even if their version has been deleted since.
  const kept = useMemo(() => keptEdit(draftId(name, version)), [name, version]);
  const stored = text.data ?? kept?.base;

  const latest = versions.data?.at(-1)?.version;
  // Put the version in the URL, so that a newer one does not replace the text being edited.
  if (!isNamed && latest !== undefined && !versions.isFetching) {
    return (
      <Navigate replace to={`?${new URLSearchParams({ ...Object.fromEntries(search), version: String(latest) })}`} />
    );
  }
  if (versions.data && stored) {
    return (
      <Version key={`${version} ${name}`} name={name} version={version} versions={versions.data} stored={stored} />
    );
  }
  const missing = (
    <Panel>
      <Empty title={latest === undefined ? 'No workflow has this name' : `There is no version ${asked}`} Icon={SearchX}>
        <TextLink to={latest === undefined ? '/definitions' : definitionLink(name, latest)}>
          {latest === undefined ? 'See all workflows' : `Open version ${latest}`}
        </TextLink>
      </Empty>
    </Panel>
  );
  const isMissing = versions.data && !versions.isFetching && !exists;
  return (
    <Page title={name}>
      {isMissing ? missing : <Loaded<unknown> query={versions.isError ? versions : text}>{() => null}</Loaded>}
    </Page>
  );
}

interface Props {
  name: string;
  version: number;
  versions: Schemas['VersionSummary'][];
  stored: Stored;
}

function Version({ name, version, versions, stored }: Props) {
  const [search, setSearch] = useSearchParams();
  const [isStarting, setStarting] = useState(false);
  const draft = useDraft('workflow', draftId(name, version), stored);
  const { data: openRuns } = useQuery(openRunsQuery(name));
  const description = useMemo(
    () => memberOf(parseText(stored.text).value, 'description') as string | undefined,
    [stored],
  );
  const tab = TABS.find((each) => each === search.get('tab')) ?? 'definition';
  const go = (to: number | string, toTab: string | null) =>
    setSearch({ version: String(to), ...(toTab && toTab !== 'definition' && { tab: toTab }) });
  const isDeleted = !versions.some((each) => each.version === version);

  return (
    <Page
      title={name}
      description={description}
      beside={
        <>
          <NativeSelect
            aria-label="Version"
            size="xs"
            value={version}
            data={[
              ...versionChoices(versions),
              ...(isDeleted ? [{ value: String(version), label: `Version ${version} (deleted)` }] : []),
            ]}
            onChange={(event) => go(event.target.value, tab)}
          />
          {version < (versions.at(-1)?.version ?? version) && (
            <ToneBadge tone="warn" Icon={History}>
              There is a newer version
            </ToneBadge>
          )}
          <UnsavedBadge draft={draft} />
        </>
      }
      actions={
        <>
          <SaveButton
            draft={draft}
            isNew={isDeleted}
            dialog={(close) => <SaveWorkflow draft={draft} edited={{ name, version }} onClose={close} />}
          />
          <ActionButton
            Icon={Play}
            variant="filled"
            needs="act"
            whyNot={
              isDeleted ? 'This version has been deleted.' : draft.isEdited && 'Save or discard your edits first.'
            }
            onClick={() => setStarting(true)}
          >
            Start a run
          </ActionButton>
        </>
      }
    >
      <Tabs value={tab} onChange={(to) => go(version, to)}>
        <Group justify="space-between" mb="sm" mt={-8}>
          <Tabs.List>
            <Tabs.Tab value="definition">Definition</Tabs.Tab>
            <Tabs.Tab value="versions">Versions ({versions.length})</Tabs.Tab>
            <Tabs.Tab value="usage">Used by</Tabs.Tab>
          </Tabs.List>
          <Group gap="md" fz="sm">
            {openRuns && countOpen(openRuns, version) > 0 && (
              <OpenRunsLink name={name} version={version} count={countOpen(openRuns, version)} worded />
            )}
            <TextLink to={runsLink({ name })}>All runs</TextLink>
          </Group>
        </Group>
        <Tabs.Panel value="definition">
          <WorkflowEditor draft={draft} />
        </Tabs.Panel>
        <Tabs.Panel value="versions">
          {tab === 'versions' && <Versions name={name} shown={version} versions={versions} hasEdits={draft.isEdited} />}
        </Tabs.Panel>
        <Tabs.Panel value="usage">
          {tab === 'usage' && (
            <Panel title={`Users of version ${version}`}>
              <Box p="sm">
                <Usage kind="workflow" name={name} version={version} />
              </Box>
            </Panel>
          )}
        </Tabs.Panel>
      </Tabs>
      {isStarting && <StartRun name={name} version={version} onClose={() => setStarting(false)} />}
    </Page>
  );
}
