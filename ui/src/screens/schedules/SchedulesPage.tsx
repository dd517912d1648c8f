import { Alert, Drawer, Group, SegmentedControl, Stack } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { CalendarClock, CirclePause, Pause, Play, Plus, Search, TriangleAlert } from 'lucide-react';
import { useState } from 'react';

import { api } from '../../api';
import { ActionButton, Empty, FilterInput, Loaded, Page, Pager, Panel } from '../../components';
import { counted } from '../../format';
import { useUrlState } from '../../useUrlState';
import { ActionDialog, type Opened, type OpenDialog } from './actions/ActionButtons';
import { PauseAll, ResumeAll } from './actions/pausing';
import { NewSchedule } from './form/EditSchedule';
import { REFETCH_MS } from './health';
import { ScheduleDetails } from './ScheduleDetails';
import { SchedulesTable } from './SchedulesTable';

const SUBSETS = [
  { value: 'failing', label: 'Failing' },
  { value: 'paused', label: 'Paused' },
] as const;

export function SchedulesPage() {
  const url = useUrlState();
  const [text, shownName] = [url.get('name'), url.get('schedule')];
  const only = SUBSETS.find(({ value }) => value === url.get('only'))?.value;
  const [dialog, setDialog] = useState<Opened | 'new' | 'pauseAll' | 'resumeAll'>();
  const schedules = useQuery({
    queryKey: ['schedules', 'page', text, only, url.paging],
    queryFn: ({ signal }) =>
      api.get('/api/podium/schedules', { query: { freeText: text || undefined, only, ...url.paging }, signal }),
    placeholderData: keepPreviousData,
    refetchInterval: REFETCH_MS,
  });
  const { allPaused, due = 0, results = [] } = schedules.data ?? {};
  const open: OpenDialog = (action, schedule) => setDialog({ action, schedule });
  const close = () => setDialog(undefined);
  const show = (schedule?: string) => url.set({ schedule, page: url.get('page') });
  return (
    <Page
      title="Schedules"
      description="Each starts a workflow at the times of a cron expression."
      actions={
        <>
          {allPaused === false && (
            <ActionButton Icon={Pause} needs="operate" onClick={() => setDialog('pauseAll')}>
              Pause all
            </ActionButton>
          )}
          <ActionButton Icon={Plus} variant="filled" needs="deploy" onClick={() => setDialog('new')}>
            New schedule
          </ActionButton>
        </>
      }
    >
      {allPaused && (
        <Alert color="yellow" icon={<CirclePause size={18} />} title="All firing is paused">
          <Stack align="flex-start" gap="xs">
            No schedule fires until it is resumed.{' '}
            {due > 0 && `The next time of ${counted(due, 'schedule')} has passed.`}
            <ActionButton Icon={Play} needs="operate" onClick={() => setDialog('resumeAll')}>
              Resume all
            </ActionButton>
          </Stack>
        </Alert>
      )}
      {results.some(({ state }) => state === 'OVERDUE') && (
        <Alert color="red" icon={<TriangleAlert size={18} />} title="Schedules are not firing on time">
          Unless they are catching up, check that a server with the role all or decider is running.
        </Alert>
      )}
      <Group gap="xs">
        <FilterInput
          label="Schedule or workflow"
          flex="0 1 260px"
          leftSection={<Search size={14} />}
          value={text}
          onChange={(name) => url.set({ name })}
        />
        <SegmentedControl
          size="xs"
          aria-label="Show"
          data={[{ value: 'all', label: 'All' }, ...SUBSETS]}
          value={only ?? 'all'}
          onChange={(value) => url.set({ only: value === 'all' ? null : value })}
        />
      </Group>
      <Loaded query={schedules}>
        {({ totalHits }) => (
          <Panel>
            {results.length ? (
              <SchedulesTable schedules={results} onShow={show} onOpen={open} />
            ) : (
              <Empty title={text || only ? 'No schedule matches' : 'No schedules'} Icon={CalendarClock}>
                {!text && !only && 'Press “New schedule” to start a workflow every hour, night or month.'}
              </Empty>
            )}
            <Pager total={totalHits} isStale={schedules.isPlaceholderData} {...url.pager} />
          </Panel>
        )}
      </Loaded>
      <Drawer opened={Boolean(shownName)} onClose={() => show()} title={shownName} position="right" size="xl">
        {shownName && <ScheduleDetails name={shownName} onOpen={open} />}
      </Drawer>
      {dialog === 'new' && <NewSchedule onClose={close} />}
      {dialog === 'pauseAll' && <PauseAll onClose={close} />}
      {dialog === 'resumeAll' && <ResumeAll due={due} onClose={close} />}
      {typeof dialog === 'object' && <ActionDialog {...dialog} onClose={close} onDeleted={() => shownName && show()} />}
    </Page>
  );
}
