import { Tabs } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useContext } from 'react';
import { useSearchParams } from 'react-router';

import { api } from '../../api';
import { useWorkflowNames } from '../../api/names';
import { SignedInKey } from '../../api/roles';
import { Empty, FilterInput, Loaded, Page, Pager, Panel } from '../../components';
import { useUrlState } from '../../useUrlState';
import { useAnswerDialog } from './AnswerButtons';
import { TaskPage } from './TaskPage';
import { REFETCH_MS } from './tasks';
import { TaskTable } from './TaskTable';

const VIEWS = {
  mine: { label: 'My tasks', filter: { mine: true }, none: 'is assigned to you' },
  open: { label: 'All open', filter: {}, none: 'waits for a person' },
  overdue: { label: 'Overdue', filter: { overdue: true }, none: 'is overdue' },
  decided: { label: 'Decided', filter: { decided: true }, none: 'is among the latest decisions' },
};

type View = keyof typeof VIEWS;

export function InboxPage() {
  const [params] = useSearchParams();
  const taskId = params.get('task');
  if (!taskId) return <TaskList />;
  const others = new URLSearchParams([...params].filter(([name]) => name !== 'task'));
  return <TaskPage key={taskId} taskId={taskId} listLink={`/inbox?${others}`} />;
}

function TaskList() {
  const url = useUrlState();
  const key = useContext(SignedInKey);
  const [dialog, openDialog] = useAnswerDialog();
  const workflowType = url.get('name') || undefined;
  const views = (Object.keys(VIEWS) as View[]).filter((each) => key || each !== 'mine');
  const view = views.find((each) => each === url.get('view')) ?? 'open';
  const list = (shown: View, paging: object, signal: AbortSignal) =>
    api.get('/api/podium/human-tasks', { query: { workflowType, ...VIEWS[shown].filter, ...paging }, signal });
  const tasks = useQuery({
    queryKey: ['human-tasks', view, workflowType, url.paging],
    queryFn: async ({ signal }) => ({ view, ...(await list(view, url.paging, signal)) }),
    placeholderData: keepPreviousData,
    refetchInterval: view === 'decided' ? false : REFETCH_MS,
  });
  const mine = useQuery({
    queryKey: ['human-tasks', 'count of mine', workflowType],
    queryFn: async ({ signal }) => (await list('mine', { size: 0 }, signal)).totalHits,
    enabled: Boolean(key),
    refetchInterval: REFETCH_MS,
  });
  return (
    <Page
      title="Inbox"
      description={
        view === 'decided'
          ? 'Who decided what, among the latest 10,000 decisions.'
          : 'Tasks that wait for a person, oldest first.'
      }
      actions={
        <FilterInput
          label="Workflow"
          w={220}
          suggestions={useWorkflowNames()}
          value={url.get('name')}
          onChange={(name) => url.set({ name })}
        />
      }
    >
      <Tabs value={view} onChange={(next) => url.set({ view: next === 'open' ? null : next })}>
        <Tabs.List mb="sm" aria-label="Tasks to show">
          {views.map((each) => (
            <Tabs.Tab key={each} value={each} px={10}>
              {VIEWS[each].label}
              {each === 'mine' && mine.data ? ` (${mine.data.toLocaleString()})` : ''}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {views.map((each) => (
          <Tabs.Panel key={each} value={each}>
            {each === view && (
              <Loaded query={tasks}>
                {({ view: shown, totalHits, results }) => (
                  <Panel>
                    {results.length ? (
                      <TaskTable tasks={results} onChoose={openDialog} />
                    ) : (
                      <Empty title={`Nothing ${workflowType ? 'in this workflow ' : ''}${VIEWS[shown].none}`}>
                        {shown === 'mine'
                          ? 'Tasks for you and your groups appear here. Those with no assignee are under “All open”.'
                          : 'When a workflow needs a person’s answer, its task appears in the Inbox.'}
                      </Empty>
                    )}
                    <Pager total={totalHits} isStale={tasks.isPlaceholderData} {...url.pager} />
                  </Panel>
                )}
              </Loaded>
            )}
          </Tabs.Panel>
        ))}
      </Tabs>
      {dialog}
    </Page>
  );
}
