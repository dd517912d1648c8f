import { Code, Table } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Play, Plus, Workflow } from 'lucide-react';
import { useState } from 'react';
import { useNavigate } from 'react-router';

import { ActionButton, Empty, Loaded, Page, Panel, Time } from '../components';
import { stepsOf, walk } from '../graph/steps';
import { definitionLink } from '../links';
import { Listing, NameCell } from './Listing';
import { OpenRunsLink } from './OpenRunsLink';
import { countOpen, latestWorkflowsQuery, openRunsQuery } from './queries';
import { StartRun } from './start/StartRun';

export function WorkflowList() {
  const navigate = useNavigate();
  const workflows = useQuery(latestWorkflowsQuery);
  const { data: openRuns } = useQuery(openRunsQuery());
  const [starting, setStarting] = useState<{ name: string; version: number }>();
  return (
    <Page
      title="Workflows"
      actions={
        <ActionButton Icon={Plus} variant="filled" needs="admin" onClick={() => void navigate('/new-definition')}>
          New workflow
        </ActionButton>
      }
    >
      <Loaded query={workflows}>
        {(all) =>
          all.length ? (
            <Listing
              noun="workflow"
              items={all}
              headings={
                <>
                  <Table.Th>Name</Table.Th>
                  <Table.Th w="18%">Owner</Table.Th>
                  <Table.Th w={110} ta="right">
                    Latest version
                  </Table.Th>
                  <Table.Th w={70} ta="right">
                    Tasks
                  </Table.Th>
                  <Table.Th w={100} ta="right">
                    Open runs
                  </Table.Th>
                  <Table.Th w={120} ta="right">
                    Changed
                  </Table.Th>
                  <Table.Td w={100} />
                </>
              }
              row={({ name = '', version = 1, ...workflow }) => (
                <>
                  <NameCell to={definitionLink(name, version)} name={name} description={workflow.description} />
                  <Table.Td className="clip">{workflow.ownerEmail || '–'}</Table.Td>
                  <Table.Td ta="right" className="figure">
                    {version}
                  </Table.Td>
                  <Table.Td ta="right" className="figure">
                    {[...walk(stepsOf(workflow))].length}
                  </Table.Td>
                  <Table.Td ta="right">
                    <OpenRunsLink
                      name={name}
                      count={openRuns && countOpen(openRuns.filter((row) => row.name === name))}
                    />
                  </Table.Td>
                  <Table.Td ta="right">
                    <Time value={workflow.updateTime || workflow.createTime} />
                  </Table.Td>
                  <Table.Td ta="right" py={0}>
                    <ActionButton
                      size="compact-xs"
                      Icon={Play}
                      needs="act"
                      aria-label={`Start ${name}`}
                      onClick={() => setStarting({ name, version })}
                    >
                      Start
                    </ActionButton>
                  </Table.Td>
                </>
              )}
            />
          ) : (
            <Panel>
              <Empty title="No workflows yet" Icon={Workflow}>
                Write one here with “New workflow”, or register your files with <Code>podium apply</Code>.
              </Empty>
            </Panel>
          )
        }
      </Loaded>
      {starting && <StartRun {...starting} onClose={() => setStarting(undefined)} />}
    </Page>
  );
}
