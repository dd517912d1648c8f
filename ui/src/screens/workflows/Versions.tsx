import { Group, NativeSelect, Stack, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { GitCompare, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { useSearchParams } from 'react-router';

import { type Schemas } from '../../api';
import { ActionButton, DataTable, Empty, Loaded, Panel, TextLink, Time } from '../../components';
import { Differences } from '../../editor/Differences';
import { definitionLink } from '../../links';
import { DeleteVersion } from './DeleteVersion';
import { OpenRunsLink } from './OpenRunsLink';
import { countOpen, openRunsQuery } from '../../definitions/queries';
import { workflowTextQuery } from '../../definitions/stored';
import { versionChoices } from './labels';

interface Props {
  name: string;
  /** The version that the page is on. */
  shown: number;
  versions: Schemas['VersionSummary'][];
}

const timeOf = (value?: number | null) => (value ? <Time value={value} absolute /> : null);

export function Versions({ name, shown, versions, hasEdits }: Props & { hasEdits: boolean }) {
  const { data: openRuns } = useQuery(openRunsQuery(name));
  const [deleting, setDeleting] = useState<number>();
  const registered = new Map(versions.map((each) => [each.version, each]));
  // A deleted version may still have open runs.
  const numbers = [...new Set([...registered.keys(), ...(openRuns ?? []).map((row) => row.version)])];
  return (
    <Stack gap="md">
      <Panel>
        <div style={{ maxHeight: 'max(280px, 45dvh)', overflowY: 'auto' }}>
          <DataTable
            label="Versions"
            rows={numbers.toSorted((a, b) => b - a)}
            keyOf={String}
            columns={[
              {
                name: 'Version',
                cell: (version) => (
                  <>
                    {registered.has(version) ? (
                      <TextLink to={definitionLink(name, version)} fw={500}>
                        Version {version}
                      </TextLink>
                    ) : (
                      `Version ${version}`
                    )}{' '}
                    <Text span inherit c="dimmed" ml={4}>
                      {version === versions.at(-1)?.version ? 'latest' : !registered.has(version) && 'not registered'}
                    </Text>
                  </>
                ),
              },
              { name: 'Registered', width: 200, cell: (version) => timeOf(registered.get(version)?.createTime) },
              { name: 'Overwritten', width: 200, cell: (version) => timeOf(registered.get(version)?.updateTime) },
              {
                name: 'Open runs',
                width: 100,
                right: true,
                cell: (version) => (
                  <OpenRunsLink name={name} version={version} count={openRuns && countOpen(openRuns, version)} />
                ),
              },
              {
                name: 'Actions',
                heading: null,
                width: 106,
                right: true,
                cell: (version) =>
                  registered.has(version) && (
                    <ActionButton
                      size="compact-xs"
                      Icon={Trash2}
                      needs="deploy"
                      aria-label={`Delete version ${version}`}
                      onClick={() => setDeleting(version)}
                    >
                      Delete
                    </ActionButton>
                  ),
              },
            ]}
          />
        </div>
      </Panel>
      {versions.length > 1 ? (
        <Comparison name={name} shown={shown} versions={versions} />
      ) : (
        <Panel title="Differences">
          <Empty title="Nothing to compare yet" Icon={GitCompare}>
            Once there is a second version, their differences show here.
          </Empty>
        </Panel>
      )}
      {deleting !== undefined && (
        <DeleteVersion
          name={name}
          version={deleting}
          isShown={deleting === shown}
          hasEdits={hasEdits && deleting === shown}
          onClose={() => setDeleting(undefined)}
        />
      )}
    </Stack>
  );
}

/** Compares two versions: by default the page's version and the one before it. */
function Comparison({ name, shown, versions }: Props) {
  const [search, setSearch] = useSearchParams();
  const numbers = versions.map((each) => each.version);
  const index = Math.max(1, numbers.indexOf(shown));
  const chosen = (side: string, otherwise = 0) =>
    numbers.find((each) => String(each) === search.get(side)) ?? otherwise;
  const sides = { from: chosen('from', numbers[index - 1]), to: chosen('to', numbers[index]) };
  const before = useQuery(workflowTextQuery(name, sides.from));
  const after = useQuery(workflowTextQuery(name, sides.to));
  const select = (side: 'from' | 'to') => (
    <NativeSelect
      aria-label={`Compare ${side}`}
      size="xs"
      data={versionChoices(versions)}
      value={sides[side]}
      onChange={(event) => setSearch({ ...Object.fromEntries(search), [side]: event.target.value }, { replace: true })}
    />
  );
  return (
    <Panel
      title="Differences"
      actions={
        <Group gap="xs" fz="sm">
          From {select('from')} to {select('to')}
        </Group>
      }
    >
      {sides.from === sides.to ? (
        <Empty title="Choose two different versions" Icon={GitCompare} />
      ) : (
        <Loaded query={before}>
          {(old) => (
            <Loaded query={after}>
              {({ text }) => (
                <Differences
                  before={{ label: `Version ${sides.from}`, text: old.text }}
                  after={{ label: `Version ${sides.to}`, text }}
                />
              )}
            </Loaded>
          )}
        </Loaded>
      )}
    </Panel>
  );
}
