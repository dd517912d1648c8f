import { Code } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Play, Plus, Workflow } from 'lucide-react';
import { useState } from 'react';
import { useNavigate } from 'react-router';

import { ActionButton, Empty, Loaded, Page, Panel } from '../../components';
import { stepsOf, walk } from '../../model/steps';
import { definitionLink } from '../../links';
import { DefinitionList, DefinitionFilter } from '../../definitions/DefinitionList';
import { OpenRunsLink } from './OpenRunsLink';
import { countOpen, latestWorkflowsQuery, openRunsQuery } from '../../definitions/queries';
import { StartRun } from './start/StartRun';

export function WorkflowList() {
  const navigate = useNavigate();
  const workflows = useQuery(latestWorkflowsQuery);
  const { data: openRuns } = useQuery(openRunsQuery());
  const [starting, setStarting] = useState<{ name: string; version: number }>();
  return (
    <Page
      title="Workflows"
      description="The latest version of each definition."
      actions={
        <>
          <DefinitionFilter />
          <ActionButton Icon={Plus} variant="filled" needs="deploy" onClick={() => void navigate('/new-definition')}>
            New workflow
          </ActionButton>
        </>
      }
    >
      <Loaded query={workflows}>
        {(all) =>
          all.length ? (
            <DefinitionList
              label="Workflows"
              items={all}
              linkOf={({ name = '', version }) => definitionLink(name, version)}
              columns={[
                { name: 'Owner', width: '18%', cell: (workflow) => workflow.ownerEmail || null },
                { name: 'Version', width: 80, right: true, cell: (workflow) => workflow.version },
                { name: 'Tasks', width: 70, right: true, cell: (workflow) => [...walk(stepsOf(workflow))].length },
                {
                  name: 'Open runs',
                  width: 100,
                  right: true,
                  cell: ({ name = '' }) => (
                    <OpenRunsLink
                      name={name}
                      count={openRuns && countOpen(openRuns.filter((row) => row.name === name))}
                    />
                  ),
                },
              ]}
              action={{
                name: 'Actions',
                heading: null,
                width: 106,
                cell: ({ name = '', version = 1 }) => (
                  <ActionButton
                    fullWidth
                    Icon={Play}
                    needs="act"
                    aria-label={`Start ${name}`}
                    onClick={() => setStarting({ name, version })}
                  >
                    Start
                  </ActionButton>
                ),
              }}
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
