import { Anchor, Group, Pill, Select, Text, TextInput } from '@mantine/core';
import { Search } from 'lucide-react';
import { useMemo, useState, type ReactNode } from 'react';

import { Empty, statusStyle, Pager } from '../../../components';
import { countByStatus, nameOf, type RunTasks, type TaskRow } from '../../../model/runTasks';
import { PAGE_SIZE } from '../../../useUrlState';
import classes from '../Run.module.css';
import { useView } from '../useView';

interface Props {
  tasks: RunTasks;
  /** Shown at the end of the filters' line. */
  aside?: ReactNode;
  children: (page: TaskRow[]) => ReactNode;
}

/** The filters and the pages that the task list and the timeline share. */
export function TaskRows({ tasks, aside, children }: Props) {
  const [{ find = '', status, fork: forkId, page }, change] = useView();
  // Hold the typed text locally. The URL updates a moment after each keystroke, which would move the caret.
  const [typed, setTyped] = useState<string>();
  const fork = tasks.byId.get(forkId ?? '');
  const found = useMemo(() => {
    const wanted = find.trim().toLowerCase();
    const matches = (row: TaskRow) =>
      `${nameOf(row)} ${row.name} ${row.type} ${row.taskId}`.toLowerCase().includes(wanted);
    const rows = fork ? tasks.inside(fork) : tasks.rows;
    return wanted ? rows.filter(matches) : rows;
  }, [tasks, fork, find]);
  const counts = useMemo(() => new Map<string, number>(countByStatus(found)), [found]);
  const rows = status ? found.filter((row) => row.status === status) : found;
  const pages = Math.ceil(rows.length / PAGE_SIZE);
  const current = Math.max(1, Math.min(Math.trunc(Number(page)) || 1, pages));
  const first = (current - 1) * PAGE_SIZE;

  return (
    <div className={classes.rows}>
      <Group gap="xs" p="xs">
        <TextInput
          size="xs"
          flex="1 1 140px"
          maw={200}
          aria-label="Find tasks"
          placeholder="Reference, name or type"
          leftSection={<Search size={14} aria-hidden />}
          value={typed ?? find}
          onBlur={() => setTyped(undefined)}
          onChange={({ target }) => {
            setTyped(target.value);
            change({ find: target.value, page: undefined });
          }}
        />
        <Select
          size="xs"
          flex="1 1 140px"
          maw={190}
          aria-label="Status"
          allowDeselect={false}
          value={status ?? ''}
          data={[
            { value: '', label: 'Any status' },
            ...[...new Set([...counts.keys(), ...(status ? [status] : [])])].map((value) => ({
              value,
              label: `${statusStyle(value).label} (${(counts.get(value) ?? 0).toLocaleString()})`,
            })),
          ]}
          onChange={(value) => change({ status: value ?? undefined, page: undefined })}
        />
        {fork && (
          <Pill
            withRemoveButton
            maw={240}
            flex="0 1 auto"
            removeButtonProps={{ 'aria-label': 'Show the whole run', 'aria-hidden': false, tabIndex: 0 }}
            onRemove={() => change({ fork: undefined, page: undefined })}
          >
            In {nameOf(fork)}
          </Pill>
        )}
        {tasks.omitsItems && (
          <Text size="xs" c="dimmed">
            Only some items of a long list are here. The Items tab has them all.
          </Text>
        )}
        {aside}
      </Group>
      <div key={current} className={classes.scroller}>
        {rows.length ? (
          children(rows.slice(first, first + PAGE_SIZE))
        ) : tasks.rows.length ? (
          <Empty title="No task matches">
            <Anchor component="button" onClick={() => change({ find: undefined, status: undefined, fork: undefined })}>
              Clear the filters
            </Anchor>
          </Empty>
        ) : (
          <Empty title="No task has been scheduled" />
        )}
      </div>
      <Pager total={rows.length} page={current} size={PAGE_SIZE} onChange={(next) => change({ page: String(next) })} />
    </div>
  );
}

/** A row's first cell. Its button covers the whole row. */
export function TaskName({ row }: { row: TaskRow }) {
  const [view, change] = useView();
  return (
    <button
      type="button"
      className={classes.name}
      title={nameOf(row)}
      aria-pressed={view.task === row.taskId}
      onClick={() => change({ task: row.taskId })}
    >
      <span className="clip">{nameOf(row)}</span>
      {!!row.retryCount && <span className={classes.count}> attempt {row.retryCount + 1}</span>}
    </button>
  );
}
