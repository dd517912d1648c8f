import { useQuery } from '@tanstack/react-query';
import { ListChecks, Plus } from 'lucide-react';
import { useNavigate } from 'react-router';

import type { Schemas } from '../../api';
import { ActionButton, Empty, Loaded, Page, Panel } from '../../components';
import { taskDefLink } from '../../links';
import { DefinitionList, DefinitionFilter } from '../../definitions/DefinitionList';
import { inSeconds } from './policies';
import { taskDefsQuery } from '../../definitions/queries';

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
      description="Each sets the retries, timeouts and limits of the tasks that have its name."
      actions={
        <>
          <DefinitionFilter />
          <ActionButton
            Icon={Plus}
            variant="filled"
            needs="deploy"
            onClick={() => void navigate('/new-task-definition')}
          >
            New task definition
          </ActionButton>
        </>
      }
    >
      <Loaded query={taskDefs}>
        {(all) =>
          all.length ? (
            <DefinitionList
              label="Task definitions"
              items={all}
              linkOf={({ name = '' }) => taskDefLink(name)}
              columns={[
                { name: 'Retries', width: '22%', cell: retries },
                { name: 'Limits', width: '16%', cell: limits },
                { name: 'Timeout', width: 100, right: true, cell: (task) => timeout(task.timeoutSeconds) },
                {
                  name: 'Response timeout',
                  width: 156,
                  right: true,
                  cell: (task) => timeout(task.responseTimeoutSeconds),
                },
              ]}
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
