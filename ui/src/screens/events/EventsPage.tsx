import { Drawer, Pagination } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { Plus, Radio } from 'lucide-react';
import { useRef, useState } from 'react';

import { api } from '../../api';
import { ActionButton, Empty, FilterInput, JsonView, Loaded, Page, Panel } from '../../components';
import { useUrlState } from '../../useUrlState';
import { EditHandler, NewHandler } from './EditHandler';
import { Activate, Deactivate, Pause, Remove, Resume } from './HandlerDialogs';
import type { Health } from './handlers';
import { HandlerTable, type Job } from './HandlerTable';
import { History } from './History';
import { TryHandler } from './TryOut';

const HANDLERS_PER_PAGE = 20;
const DIALOGS = {
  try: TryHandler,
  edit: EditHandler,
  pause: Pause,
  resume: Resume,
  activate: Activate,
  deactivate: Deactivate,
  remove: Remove,
};

export function EventsPage() {
  const url = useUrlState();
  const history = useRef<HTMLDivElement>(null);
  const [opened, setOpened] = useState<{ job: Exclude<Job, 'history'> | 'new'; name: string }>();
  const [page, setPage] = useState(1);
  const states = useQuery({
    queryKey: ['handlers', 'health'],
    queryFn: ({ signal }) => api.get('/api/podium/handlers', { signal }),
    refetchInterval: 5000,
  });
  const handlers = useQuery({
    queryKey: ['handlers'],
    queryFn: ({ signal }) => api.get('/api/event', { signal }),
    refetchInterval: 30_000,
  });
  const definitions = new Map(handlers.data?.map((handler) => [handler.name, handler]));
  const names = states.data?.map((health) => health.name) ?? [];
  const search = url.get('name').toLowerCase();
  const matches = ({ name, event }: Health) => `${name} ${event}`.toLowerCase().includes(search);
  const close = () => setOpened(undefined);
  const Dialog = opened && opened.job !== 'new' && opened.job !== 'show' ? DIALOGS[opened.job] : undefined;

  function open(job: Job, name: string) {
    if (job !== 'history') return setOpened({ job, name });
    url.set({ handler: name });
    history.current?.scrollIntoView();
  }

  return (
    <Page
      title="Events"
      description="Handlers act on incoming messages. The history says what each message did."
      actions={
        <ActionButton variant="filled" Icon={Plus} needs="deploy" onClick={() => setOpened({ job: 'new', name: '' })}>
          New handler
        </ActionButton>
      }
    >
      <Panel
        title="Handlers"
        actions={
          <FilterInput
            label="Search"
            value={url.get('name')}
            onChange={(name) => {
              url.set({ name });
              setPage(1);
            }}
          />
        }
      >
        <Loaded query={states}>
          {(all) => {
            const found = all.filter(matches);
            const pages = Math.ceil(found.length / HANDLERS_PER_PAGE);
            const shown = Math.min(page, pages);
            const rows = found.slice((shown - 1) * HANDLERS_PER_PAGE, shown * HANDLERS_PER_PAGE);
            return found.length ? (
              <>
                <HandlerTable rows={rows} definitions={definitions} onOpen={open} />
                {pages > 1 && (
                  <Pagination size="sm" p="xs" withControls={false} total={pages} value={shown} onChange={setPage} />
                )}
              </>
            ) : (
              <Empty title={all.length ? 'No handler matches' : 'No event handlers'} Icon={Radio}>
                A handler starts a run or ends a task when a message arrives.
              </Empty>
            );
          }}
        </Loaded>
      </Panel>
      <div ref={history}>
        <History handlers={names} />
      </div>
      <Drawer opened={opened?.job === 'show'} onClose={close} title={opened?.name} position="right" size="lg">
        <JsonView label="Handler" value={definitions.get(opened?.name)} maxHeight="85vh" />
      </Drawer>
      {opened?.job === 'new' && <NewHandler taken={names} onClose={close} />}
      {opened && Dialog && <Dialog name={opened.name} onClose={close} />}
    </Page>
  );
}
