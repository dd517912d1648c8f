import { ActionIcon, NumberInput } from '@mantine/core';
import { ArrowUpRight, ChevronLeft, ChevronRight } from 'lucide-react';
import { useState, type CSSProperties } from 'react';
import { Link } from 'react-router';

import { formatDuration, statusStyle, StatusIcon, type Tone } from '../components';
import { runLink } from '../links';
import { counted } from '../format';
import classes from './Graph.module.css';
import type { Item } from './layout';
import { isOpen, type TaskRow, type TaskStatus } from '../model/runTasks';
import type { Step } from '../model/steps';
import { typeOf } from '../model/taskTypes';

type ItemOf<Kind> = Extract<Item, { kind: Kind }>;

/** What a retry, rerun or restart would do with a task. */
export interface Mark {
  label: string;
  tone: Tone;
}

export type MarkOf = (name: string, row?: TaskRow) => Mark | undefined;

const colours = (tone: Tone) =>
  ({ '--tone': `var(--tone-${tone})`, '--tone-soft': `var(--tone-${tone}-soft)` }) as CSSProperties;

export const toneOf = (status: string) => colours(statusStyle(status).tone);

function Marks({ of }: { of: Mark[] }) {
  return (
    <span className={classes.marks}>
      {of.map(({ label, tone }) => (
        <span key={label} style={colours(tone)}>
          {label}
        </span>
      ))}
    </span>
  );
}

function describeStep({ type, name, ref, optional }: Step) {
  const { label, isForWorker, runsSubWorkflow } = typeOf({ type });
  const isNamed = (isForWorker && name !== ref) || runsSubWorkflow;
  return [label, isNamed && name, optional && 'optional'];
}

function describeAttempt(row: TaskRow, now: number) {
  const { label, polls, endsWhenDue } = typeOf(row);
  const attempt = !!row.retryCount && `Attempt ${row.retryCount + 1}`;
  const dueIn = isOpen(row) && (row.dueTime ?? 0) > now && formatDuration((row.dueTime ?? 0) - now, 1);
  const took = (row.endTime ?? now) - (row.startTime ?? row.scheduledTime);
  if (polls && row.pollCount) {
    return [attempt, counted(row.pollCount, 'poll'), dueIn ? `next in ${dueIn}` : statusStyle(row.status).label];
  }
  if (row.items) return [`${row.items.completed.toLocaleString()} of ${counted(row.items.total, 'item')}`];
  if (dueIn) return [attempt, `${endsWhenDue && row.startTime ? 'Ends' : 'Due'} in ${dueIn}`];
  const duration = took > 0 && formatDuration(took);
  if (row.status === 'COMPLETED') return [attempt || label, duration];
  return [attempt, statusStyle(row.status).label, !attempt && duration];
}

interface TaskProps {
  step: Step;
  /** A run with no `row` has not reached this task. */
  run?: { row?: TaskRow; now: number };
  isSelected: boolean;
  mark?: Mark;
  onClick?: () => void;
}

export function TaskNode({ step, run, isSelected, mark, onClick }: TaskProps) {
  const row = run?.row;
  const { Icon } = typeOf(step);
  const about = (row ? describeAttempt(row, run.now) : describeStep(step)).filter(Boolean).join(' · ');
  const name = step.ref || '(no reference)';
  const Body = onClick ? 'button' : 'div';
  return (
    <div
      className={classes.task}
      style={mark ? colours(mark.tone) : row && toneOf(row.status)}
      data-state={mark ? 'notable' : row ? (row.status === 'COMPLETED' ? 'done' : 'notable') : run && 'unreached'}
      data-selected={isSelected || undefined}
    >
      <Body
        className={classes.body}
        title={`${name}\n${about}`}
        {...(onClick && { type: 'button', onClick, 'aria-pressed': isSelected })}
      >
        <Icon size={16} className={classes.type} aria-hidden />
        <span className={classes.lines}>
          <span className="clip">{name}</span>
          <span className="clip">{about}</span>
        </span>
        {row && <StatusIcon status={row.status} />}
        {mark && <Marks of={[mark]} />}
      </Body>
      {row?.subWorkflowId && (
        <Link to={runLink(row.subWorkflowId)} className={classes.down} aria-label={`Open the sub-workflow of ${name}`}>
          <ArrowUpRight size={15} aria-hidden />
        </Link>
      )}
    </div>
  );
}

export function Marker({ item }: { item: Item }) {
  if (item.kind === 'note') return <div className={classes.note}>{item.text}</div>;
  if (item.kind !== 'label') return null;
  return (
    <div className={`${classes.label} clip`} title={item.text} aria-current={item.isTaken || undefined}>
      {item.text || '""'}
    </div>
  );
}

interface CountsProps {
  item: ItemOf<'counts'>;
  /** Each is true of some of the tasks. */
  marks: Mark[];
  onList?: (status?: TaskStatus) => void;
}

export function Counts({ item, marks, onList }: CountsProps) {
  return (
    <div className={classes.counts}>
      <Marks of={marks} />
      <button type="button" disabled={!onList} onClick={() => onList?.()}>
        <b>{item.branches === 1 ? '1 branch' : `${item.branches.toLocaleString()} branches`}</b>
        {onList && <ChevronRight size={14} aria-hidden />}
      </button>
      {item.counts.map(([status, count]) => {
        const { Icon, label, tone } = statusStyle(status);
        return (
          <button key={status} type="button" disabled={!onList} onClick={() => onList?.(status)}>
            <Icon size={15} color={`var(--tone-${tone})`} aria-hidden />
            <span className="clip">{label}</span> <b className="figure">{count.toLocaleString()}</b>
          </button>
        );
      })}
    </div>
  );
}

export function IterationPicker({
  item,
  onChange,
}: {
  item: ItemOf<'iterations'>;
  onChange?: (iteration: number) => void;
}) {
  const { loop, iteration, first, last } = item;
  const [typed, setTyped] = useState<string | number>();
  // An item is shown by its index, which counts from 0.
  const [noun, offset] = loop.items ? ['Item', 1] : ['Iteration', 0];
  const stepButton = (label: string, to: number, Icon: typeof ChevronLeft) => {
    const isPastTheEnd = !onChange || to < first || to > last;
    return (
      <ActionIcon
        variant="subtle"
        color="gray"
        size="sm"
        aria-label={`${label} ${noun.toLowerCase()} of ${loop.ref}`}
        aria-disabled={isPastTheEnd}
        data-disabled={isPastTheEnd || undefined}
        onClick={() => isPastTheEnd || onChange?.(to)}
      >
        <Icon size={15} aria-hidden />
      </ActionIcon>
    );
  };
  return (
    <div className={classes.iterations} title={first > 1 ? `Iterations before ${first} were not kept.` : undefined}>
      {stepButton('Previous', iteration - 1, ChevronLeft)}
      {loop.items ? 'Item index' : noun}
      <NumberInput
        aria-label={`${noun} of ${loop.ref}`}
        variant="unstyled"
        hideControls
        readOnly={!onChange}
        allowDecimal={false}
        allowNegative={false}
        w={`${String(last).length + 2}ch`}
        value={typed ?? iteration - offset}
        onChange={(value) => {
          setTyped(value);
          if (typeof value === 'number') onChange?.(value + offset);
        }}
        onBlur={() => setTyped(undefined)}
      />
      {!loop.items && <span className="figure">of {last.toLocaleString()}</span>}
      {stepButton('Next', iteration + 1, ChevronRight)}
    </div>
  );
}
