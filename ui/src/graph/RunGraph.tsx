import { useMemo, useState } from 'react';

import { Canvas } from './Canvas';
import { layOut, type Item } from './layout';
import { Counts, Marker, IterationPicker, TaskNode, type MarkOf } from './nodes';
import { hasFailed, isOpen, nameOf, type RunTasks, type TaskRow, type TaskStatus } from '../model/runTasks';
import type { Step } from '../model/steps';
import { typeOf } from '../model/taskTypes';

interface Props {
  steps: Step[];
  tasks: RunTasks;
  isCompleted: boolean;
  now: number;
  selected?: TaskRow;
  /** Makes this a preview of a recovery. */
  markOf?: MarkOf;
  onOpen?: (row: TaskRow) => void;
  onList?: (fork: TaskRow, status?: TaskStatus) => void;
  /** Asks for the tasks of a FOR_EACH item, by the name that a task in it would have. */
  onChooseItem?: (name: string) => void;
}

const isOpenOrFailed = (row: TaskRow) => isOpen(row) || hasFailed(row);

/** The graph of a run. It fills its parent, which needs a height. */
export function RunGraph({ steps, tasks, isCompleted, now, selected, markOf, onOpen, onList, onChooseItem }: Props) {
  const [chosen, setChosen] = useState({ taskId: selected?.taskId, iterations: tasks.iterationsOf(selected) });
  if (chosen.taskId !== selected?.taskId) {
    setChosen({ taskId: selected?.taskId, iterations: { ...chosen.iterations, ...tasks.iterationsOf(selected) } });
  }
  const { iterations } = chosen;
  const layout = useMemo(
    () => layOut(steps, { tasks, iterations, isCompleted }),
    [steps, tasks, iterations, isCompleted],
  );

  const newest = selected && tasks.attempts(selected).at(-1);
  const isSelected = (item: Item) => item.kind === 'task' && !!newest && item.row === newest;
  // Ignore joins and loops, which are open or failed only because of another task.
  const isActive = (item: Item) =>
    item.kind === 'counts'
      ? tasks.inside(item.fork).some(isOpenOrFailed)
      : item.kind === 'task' && !item.step.branches.length && !!item.row && isOpenOrFailed(item.row);
  const marksOf = (item: Item) => {
    if (!markOf) return [];
    if (item.kind === 'task') return [markOf(item.row ? nameOf(item.row) : item.step.ref, item.row) ?? []].flat();
    const marks =
      item.kind === 'counts' ? tasks.inside(item.fork).flatMap((row) => markOf(nameOf(row), row) ?? []) : [];
    return [...new Map(marks.map((mark) => [mark.label, mark])).values()];
  };
  const focus = (items = layout.items) =>
    items.find(({ item }) => isSelected(item) || marksOf(item).some(({ tone }) => tone === 'busy')) ??
    (isCompleted
      ? undefined
      : (items.findLast(({ item }) => isActive(item) && !(item.kind === 'task' && typeOf(item.step).isJoin)) ??
        items.findLast(({ item }) => item.kind === 'task' && item.row)));

  return (
    <Canvas layout={layout} label={markOf && 'Preview on the graph'} focus={focus} focusKey={selected?.taskId}>
      {(item) => {
        switch (item.kind) {
          case 'task': {
            const { step, row } = item;
            const onClick = row && onOpen && (() => onOpen(row));
            return (
              <TaskNode
                step={step}
                run={{ row, now }}
                isSelected={isSelected(item)}
                mark={marksOf(item)[0]}
                onClick={onClick}
              />
            );
          }
          case 'counts':
            return (
              <Counts item={item} marks={marksOf(item)} onList={onList && ((status) => onList(item.fork, status))} />
            );
          case 'iterations':
            // Another item's tasks would have to be fetched.
            if (item.loop.items && !onChooseItem && tasks.omitsItems) return <IterationPicker item={item} />;
            return (
              <IterationPicker
                item={item}
                onChange={(iteration) => {
                  // Choosing the last iteration resumes following the loop as it advances.
                  const shown = iteration >= item.last ? Infinity : iteration;
                  if (item.loop.items) onChooseItem?.(`${nameOf(item.loop)}__${Math.max(1, iteration)}`);
                  setChosen({ ...chosen, iterations: { ...iterations, [item.loop.taskId]: shown } });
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
