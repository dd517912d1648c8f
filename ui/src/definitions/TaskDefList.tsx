import { Table } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { ListChecks, Plus } from 'lucide-react';
import { useNavigate } from 'react-router';

import type { Schemas } from '../api';
import { ActionButton, Empty, Loaded, Page, Panel, Time } from '../components';
import { taskDefLink } from './addresses';
import { Listing, NameCell } from './Listing';
import { inSeconds } from './policies';
import { taskDefsQuery } from './queries';

function retries({ retryCount, retryLogic, retryDelaySeconds = 0 }: Schemas['TaskDef']) {
  if (!retryCount) return 'None';
  return `${retryCount}, ${retryLogic === 'FIXED' ? 'after' : 'backing off from'} ${inSeconds(retryDelaySeconds)}`;
}

function limits({ concurrentExecLimit, rateLimitPerFrequency, rateLimitFrequencyInSeconds }: Schemas['TaskDef']) {
  const both = [
    concurrentExecLimit && `${concurrentExecLimit} at once`,
    rateLimitPerFrequency &&
      rateLimitFrequencyInSeconds &&
      `${rateLimitPerFrequency} in ${inSeconds(rateLimitFrequencyInSeconds)}`,
  ];
  return both.filter(Boolean).join(', ') || '–';
}

const timeout = (seconds?: number) => (seconds ? inSeconds(seconds) : '–');

export function TaskDefList() {
  const navigate = useNavigate();
  const taskDefs = useQuery(taskDefsQuery);
  return (
    <Page
      title="Task definitions"
      actions={
        <ActionButton Icon={Plus} variant="filled" needs="admin" onClick={() => void navigate('/new-task-definition')}>
          New task definition
        </ActionButton>
      }
    >
      <Loaded query={taskDefs}>
        {(all) =>
          all.length ? (
            <Listing
              noun="task definition"
              items={all}
              headings={
                <>
                  <Table.Th>Name</Table.Th>
                  <Table.Th w={210}>Retries</Table.Th>
                  <Table.Th w={170}>Limits</Table.Th>
                  <Table.Th w={90} ta="right">
                    Timeout
                  </Table.Th>
                  <Table.Th w={140} ta="right">
                    Response timeout
                  </Table.Th>
                  <Table.Th w={120} ta="right">
                    Changed
                  </Table.Th>
                </>
              }
              row={(task) => (
                <>
                  <NameCell to={taskDefLink(task.name ?? '')} name={task.name} description={task.description} />
                  <Table.Td>{retries(task)}</Table.Td>
                  <Table.Td>{limits(task)}</Table.Td>
                  <Table.Td ta="right" className="figure">
                    {timeout(task.timeoutSeconds)}
                  </Table.Td>
                  <Table.Td ta="right" className="figure">
                    {timeout(task.responseTimeoutSeconds)}
                  </Table.Td>
                  <Table.Td ta="right">
                    <Time value={task.updateTime || task.createTime} />
                  </Table.Td>
                </>
              )}
            />
          ) : (
            <Panel>
              <Empty title="No task definitions yet" Icon={ListChecks}>
                A task needs none. Add one to change its retries and timeouts, or to limit how many run at once.
              </Empty>
            </Panel>
          )
        }
      </Loaded>
    </Page>
  );
}
