import { Anchor, Group, Progress, Select, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, stringifyJson, type Schemas } from '../../api';
import { DataTable, Empty, Loaded, StatusBadge, statusStyle, type Column } from '../../components';
import { counted } from '../../format';
import { causeIn } from '../../model/reasons';
import { isOpen, nameOf, type RunTasks, type TaskRow } from '../../model/runTasks';
import { PageButtons, usePages } from './PageButtons';
import classes from './Run.module.css';
import { useView } from './useView';

const STATUSES = ['FAILED', 'IN_PROGRESS', 'COMPLETED', 'CANCELED'] as const;
const ALL = 'ALL';
const PAGE_SIZE = 50;
const MAX_BARS = 3;
const MAX_VALUE_LENGTH = 200;

/** The progress of the run's latest outermost FOR_EACH tasks. */
export function ItemProgress({ tasks }: { tasks: RunTasks }) {
  const loops = tasks.itemLoops.filter((loop) => !tasks.isInItem(loop)).slice(-MAX_BARS);
  if (!loops.length) return null;
  return (
    <section aria-label="Progress">
      {loops.map((loop) => (
        <Bar key={loop.taskId} loop={loop} />
      ))}
    </section>
  );
}

function Bar({ loop }: { loop: TaskRow }) {
  const [, change] = useView();
  const { total = 0, completed = 0, failed = 0 } = loop.items ?? {};
  const unfinished = (loop.passes ?? 0) - completed - failed;
  const section = (count: number, status: string) =>
    count > 0 && (
      <Progress.Section
        value={(100 * count) / total}
        miw={4}
        color={`var(--tone-${statusStyle(status).tone})`}
        aria-label={`${statusStyle(status).label} items of ${nameOf(loop)}`}
      />
    );
  return (
    <Group gap="2px 12px" mih={28}>
      <Text size="sm" fw={600} maw={240} className="clip">
        {nameOf(loop)}
      </Text>
      <Progress.Root flex={1} miw={120} bg="var(--line)">
        {section(completed, 'COMPLETED')}
        {section(failed, 'FAILED')}
        {section(unfinished, isOpen(loop) ? 'IN_PROGRESS' : 'CANCELED')}
      </Progress.Root>
      <Text size="sm">
        {completed.toLocaleString()} of {counted(total, 'item')} completed
        {unfinished > 0 && `, ${unfinished.toLocaleString()} ${isOpen(loop) ? 'open' : 'cancelled'}`}
      </Text>
      {failed > 0 && (
        <Anchor component="button" fz="sm" onClick={() => change({ tab: 'items', loop: loop.taskId, items: 'FAILED' })}>
          Show {counted(failed, 'failed item')}
        </Anchor>
      )}
    </Group>
  );
}

/** The items of one FOR_EACH. The failed ones are shown first, if there are any. */
export function ItemList({ tasks }: { tasks: RunTasks }) {
  const [view, change] = useView();
  const loops = tasks.itemLoops;
  const loop = loops.find((each) => each.taskId === view.loop) ?? loops[0];
  // Decided once, so that the first failure does not replace the list that is being read.
  const [atFirst] = useState(loop?.items?.failed ? 'FAILED' : ALL);
  if (!loop) return <Empty title="No FOR_EACH task has started" />;
  const wanted = view.items ?? atFirst;
  const status = STATUSES.find((each) => each === wanted);
  return (
    <div className={classes.rows}>
      <Group gap="xs" p="xs">
        {loops.length > 1 && (
          <Select
            size="xs"
            w={220}
            aria-label="Loop"
            allowDeselect={false}
            value={loop.taskId}
            data={loops.map((each) => ({ value: each.taskId, label: nameOf(each) }))}
            onChange={(value) => change({ loop: value ?? undefined })}
          />
        )}
        <Select
          size="xs"
          w={190}
          aria-label="Status of items"
          allowDeselect={false}
          value={status ?? ALL}
          data={[
            { value: ALL, label: 'Any status' },
            ...STATUSES.map((value) => ({ value, label: statusStyle(value).label })),
          ]}
          onChange={(value) => change({ items: value ?? undefined })}
        />
      </Group>
      <Pages key={`${loop.taskId} ${status}`} loop={loop} status={status} />
    </div>
  );
}

function Pages({ loop, status }: { loop: TaskRow; status?: (typeof STATUSES)[number] }) {
  const pages = usePages(0);
  const { start } = pages;
  const page = useQuery({
    queryKey: ['items', loop.taskId, loop.status, loop.endTime, status, start],
    queryFn: ({ signal }) =>
      api.get('/api/podium/tasks/{task_id}/items', {
        path: { task_id: loop.taskId },
        query: { status, start, size: PAGE_SIZE },
        signal,
      }),
    placeholderData: keepPreviousData,
    refetchInterval: isOpen(loop) && 3000,
  });
  return (
    <Loaded query={page}>
      {({ items, nextStart }) => (
        <>
          <div key={start} className={classes.scroller} tabIndex={0}>
            {items.length ? <ItemTable loop={loop} items={items} /> : <Empty title="No item matches" />}
          </div>
          <PageButtons pages={pages} next={nextStart} isStale={page.isPlaceholderData} />
        </>
      )}
    </Loaded>
  );
}

function Value({ of }: { of: unknown }) {
  const text = stringifyJson(of);
  const brief = text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
  return (
    <span className="mono" title={brief}>
      {brief}
    </span>
  );
}

function ItemTable({ loop, items }: { loop: TaskRow; items: Schemas['ItemView'][] }) {
  const [view, change] = useView();
  const columns: Column<Schemas['ItemView']>[] = [
    { name: 'Index', width: 80, cell: ({ loopIndex }) => <span className="figure">{loopIndex}</span> },
    { name: 'Status', width: 130, cell: ({ status }) => <StatusBadge status={status} /> },
    { name: 'Item', width: '25%', cell: ({ loopItem }) => <Value of={loopItem} /> },
    {
      name: 'Failed task',
      width: 140,
      cell: ({ error, loopIndex }) =>
        error?.taskId ? (
          <Anchor
            component="button"
            className="clip"
            display="block"
            maw="100%"
            aria-label={`${error.taskReferenceName} of item ${loopIndex} of ${nameOf(loop)}`}
            aria-pressed={view.task === error.taskId}
            onClick={() => change({ task: error.taskId ?? undefined })}
          >
            {error.taskReferenceName}
          </Anchor>
        ) : (
          error?.taskReferenceName
        ),
    },
    {
      name: 'Reason or result',
      cell: ({ error, result }) =>
        error ? causeIn(error.reason ?? 'No reason was given.') : result === undefined ? null : <Value of={result} />,
    },
  ];
  return (
    <div className={classes.table}>
      <DataTable label="Items" columns={columns} rows={items} keyOf={({ loopIndex }) => String(loopIndex)} />
    </div>
  );
}
