import { Paper, Tabs } from '@mantine/core';
import { SearchX } from 'lucide-react';
import { useState } from 'react';
import { useParams } from 'react-router';

import { ApiError } from '../../api';
import { Empty, Loaded, Page, StatusBadge, TextLink } from '../../components';
import { RunGraph } from '../../graph/RunGraph';
import { Dialogs } from './actions/Dialogs';
import { Explanation } from './Explanation';
import { Files } from './Files';
import { History } from './history/History';
import { KeptReplies } from './KeptReplies';
import { ItemList, ItemProgress } from './Items';
import classes from './Run.module.css';
import { RunActions } from './actions/RunActions';
import { RunData, RunDefinition } from './RunData';
import { RunFacts } from './RunFacts';
import { TaskList } from './tasks/TaskList';
import { TaskPanel } from './tasks/TaskPanel';
import { Timeline } from './tasks/Timeline';
import { isRunOpen, useOutline, type Outline } from './useOutline';
import { useView } from './useView';

const TABS = {
  graph: 'Graph',
  timeline: 'Timeline',
  tasks: 'Tasks',
  items: 'Items',
  history: 'History',
  data: 'Input and output',
  definition: 'Definition',
};

const MAX_CHOSEN_ITEMS = 10;

export function RunPage() {
  const { id = '' } = useParams();
  return <LoadedRun key={id} id={id} />;
}

function LoadedRun({ id }: { id: string }) {
  const [{ task }] = useView();
  const [chosenItems, setChosenItems] = useState<string[]>([]);
  const outline = useOutline(id, task ? [task, ...chosenItems] : chosenItems);
  const chooseItem = (name: string) => setChosenItems([...chosenItems, name].slice(-MAX_CHOSEN_ITEMS));
  const isMissing = outline.error instanceof ApiError && outline.error.status === 404;
  return (
    <Dialogs outline={outline.data}>
      {isMissing ? (
        <NotFound id={id} />
      ) : (
        <Loaded query={outline}>{(data) => <Run outline={data} onChooseItem={chooseItem} />}</Loaded>
      )}
    </Dialogs>
  );
}

function NotFound({ id }: { id: string }) {
  return (
    <Page title="Run not found">
      <Empty title="There is no run with this id" Icon={SearchX}>
        <p className="wrap">
          The id <span className="mono">{id}</span> may be mistyped, or the run may have been removed.{' '}
          <TextLink to="/runs">Search the runs</TextLink>
        </p>
      </Empty>
    </Page>
  );
}

function Run({ outline, onChooseItem }: { outline: Outline; onChooseItem: (name: string) => void }) {
  const { run, steps, tasks, now } = outline;
  const [view, change] = useView();
  const tab = view.tab && Object.hasOwn(TABS, view.tab) ? view.tab : 'graph';
  const tabs = Object.entries(TABS).filter(([value]) => value !== 'items' || tab === value || tasks.itemLoops.length);
  const selected = tasks.byId.get(view.task ?? '');
  return (
    <div className={classes.page}>
      <Page
        title={run.workflowName}
        beside={<StatusBadge status={run.status} />}
        actions={<RunActions outline={outline} />}
      >
        <RunFacts run={run} now={now} />
        <Explanation outline={outline} />
        {isRunOpen(run) && <KeptReplies run={run} />}
        <ItemProgress tasks={tasks} />
        <div className={classes.body}>
          <Paper withBorder className={classes.card}>
            <Tabs
              value={tab}
              onChange={(next) => change({ tab: next ?? undefined, page: undefined })}
              keepMounted={false}
              classNames={{ root: classes.tabs, panel: classes.tab }}
            >
              <Tabs.List aria-label="Views of the run">
                {tabs.map(([value, label]) => (
                  <Tabs.Tab key={value} value={value}>
                    {label}
                    {value === 'tasks' && !tasks.omitsItems && (
                      <span className={classes.count}> {tasks.rows.length.toLocaleString()}</span>
                    )}
                  </Tabs.Tab>
                ))}
              </Tabs.List>
              <Tabs.Panel value="graph">
                <RunGraph
                  {...{ steps, tasks, now, selected, onChooseItem }}
                  isCompleted={run.status === 'COMPLETED'}
                  onOpen={(row) => change({ task: row.taskId })}
                  onList={(fork, status) =>
                    change({ tab: 'tasks', fork: fork.taskId, status, find: undefined, page: undefined })
                  }
                />
              </Tabs.Panel>
              <Tabs.Panel value="timeline">
                <Timeline outline={outline} />
              </Tabs.Panel>
              <Tabs.Panel value="tasks">
                <TaskList outline={outline} />
              </Tabs.Panel>
              <Tabs.Panel value="items">
                <ItemList tasks={tasks} />
              </Tabs.Panel>
              <Tabs.Panel value="history">
                <History outline={outline} />
              </Tabs.Panel>
              <Tabs.Panel value="data">
                <Files run={run} />
                <RunData run={run} />
              </Tabs.Panel>
              <Tabs.Panel value="definition">
                <RunDefinition outline={outline} />
              </Tabs.Panel>
            </Tabs>
          </Paper>
          {selected && <TaskPanel outline={outline} row={selected} />}
        </div>
      </Page>
    </div>
  );
}
