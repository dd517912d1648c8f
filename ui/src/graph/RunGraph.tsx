import { useMemo, useState } from 'react';

import { Canvas } from './Canvas';
import { layOut, type Item } from './layout';
import { Counts, Marker, Passes, TaskNode } from './nodes';
import { hasFailed, isOpen, type Records, type TaskRow, type TaskStatus } from './records';
import type { Step } from './steps';

interface Props {
  steps: Step[];
  records: Records;
  isCompleted: boolean;
  now: number;
  selected?: TaskRow;
  onOpen: (row: TaskRow) => void;
  onList: (fork: TaskRow, status?: TaskStatus) => void;
}

const needsALook = (row: TaskRow) => isOpen(row) || hasFailed(row);

/** A definition with a run on it. It fills its parent, which needs a height. */
export function RunGraph({ steps, records, isCompleted, now, selected, onOpen, onList }: Props) {
  const [chosen, setChosen] = useState({ taskId: selected?.taskId, passes: records.passesTo(selected) });
  if (chosen.taskId !== selected?.taskId) {
    setChosen({ taskId: selected?.taskId, passes: { ...chosen.passes, ...records.passesTo(selected) } });
  }
  const { passes } = chosen;
  const layout = useMemo(() => layOut(steps, { records, passes, isCompleted }), [steps, records, passes, isCompleted]);

  const newest = selected && records.attempts(selected).at(-1);
  const isSelected = (item: Item) => item.kind === 'task' && !!newest && item.row === newest;
  // A JOIN or a loop is open or failed only on account of another task.
  const isActive = (item: Item) =>
    item.kind === 'counts'
      ? records.inside(item.fork).some(needsALook)
      : item.kind === 'task' && !item.step.branches.length && !!item.row && needsALook(item.row);
  const focus = (items = layout.items) =>
    items.find(({ item }) => isSelected(item)) ??
    (isCompleted
      ? undefined
      : (items.findLast(({ item }) => isActive(item) && !(item.kind === 'task' && item.step.type.endsWith('JOIN'))) ??
        items.findLast(({ item }) => item.kind === 'task' && item.row)));

  return (
    <Canvas layout={layout} focus={focus} focusKey={selected?.taskId}>
      {(item) => {
        switch (item.kind) {
          case 'task': {
            const { step, row } = item;
            const onClick = row && (() => onOpen(row));
            return <TaskNode step={step} run={{ row, now }} isSelected={isSelected(item)} onClick={onClick} />;
          }
          case 'counts':
            return <Counts item={item} onList={(status) => onList(item.fork, status)} />;
          case 'passes':
            return (
              <Passes
                item={item}
                onChange={(pass) => {
                  // Whoever goes to the last pass goes on following the loop.
                  const shown = pass >= item.last ? Infinity : pass;
                  setChosen({ ...chosen, passes: { ...passes, [item.loop.taskId]: shown } });
                }}
              />
            );
          default:
            return <Marker item={item} />;
        }
      }}
    </Canvas>
  );
}
