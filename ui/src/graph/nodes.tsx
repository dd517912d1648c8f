import { ActionIcon, NumberInput } from '@mantine/core';
import { ArrowUpRight, ChevronLeft, ChevronRight } from 'lucide-react';
import { useState, type CSSProperties } from 'react';
import { Link } from 'react-router';

import { formatDuration, lookOf, StatusIcon } from '../components';
import { runLink } from '../links';
import { counted } from '../words';
import classes from './Graph.module.css';
import type { Item } from './layout';
import { isOpen, type TaskRow, type TaskStatus } from './records';
import type { Step } from './steps';
import { isForWorker, lookOfType } from './taskTypes';

type ItemOf<Kind> = Extract<Item, { kind: Kind }>;

export function toneOf(status: string) {
  const { tone } = lookOf(status);
  return { '--tone': `var(--tone-${tone})`, '--tone-soft': `var(--tone-${tone}-soft)` } as CSSProperties;
}

function aboutStep({ type, name, ref, optional }: Step) {
  const isNamed = (isForWorker(type) && name !== ref) || type === 'SUB_WORKFLOW';
  return [lookOfType(type).label, isNamed && name, optional && 'optional'];
}

function aboutRow(row: TaskRow, now: number) {
  const attempt = !!row.retryCount && `Attempt ${row.retryCount + 1}`;
  const dueIn = isOpen(row) && (row.dueTime ?? 0) > now && formatDuration((row.dueTime ?? 0) - now, 1);
  const took = (row.endTime ?? now) - (row.startTime ?? row.scheduledTime);
  if (row.type === 'HTTP_POLL' && row.pollCount) {
    return [attempt, counted(row.pollCount, 'poll'), dueIn ? `next in ${dueIn}` : lookOf(row.status).label];
  }
  if (dueIn) return [attempt, `${row.type === 'WAIT' && row.startTime ? 'Ends' : 'Due'} in ${dueIn}`];
  const duration = took > 0 && formatDuration(took);
  if (row.status === 'COMPLETED') return [attempt || lookOfType(row.type).label, duration];
  return [attempt, lookOf(row.status).label, !attempt && duration];
}

interface TaskProps {
  step: Step;
  /** With a run but no row, the run has not come here. */
  run?: { row?: TaskRow; now: number };
  isSelected: boolean;
  onClick?: () => void;
}

export function TaskNode({ step, run, isSelected, onClick }: TaskProps) {
  const row = run?.row;
  const { Icon } = lookOfType(step.type);
  const about = (row ? aboutRow(row, run.now) : aboutStep(step)).filter(Boolean).join(' · ');
  const name = step.ref || '(no reference)';
  const Body = onClick ? 'button' : 'div';
  return (
    <div
      className={classes.task}
      style={row && toneOf(row.status)}
      data-state={row ? (row.status === 'COMPLETED' ? 'done' : 'notable') : run && 'unreached'}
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

export function Counts({ item, onList }: { item: ItemOf<'counts'>; onList: (status?: TaskStatus) => void }) {
  return (
    <div className={classes.counts}>
      <button type="button" onClick={() => onList()}>
        <b>{item.branches === 1 ? '1 branch' : `${item.branches.toLocaleString()} branches`}</b>
        <ChevronRight size={14} aria-hidden />
      </button>
      {item.counts.map(([status, count]) => {
        const { Icon, label, tone } = lookOf(status);
        return (
          <button key={status} type="button" onClick={() => onList(status)}>
            <Icon size={15} color={`var(--tone-${tone})`} aria-hidden />
            <span className="clip">{label}</span> <b className="figure">{count.toLocaleString()}</b>
          </button>
        );
      })}
    </div>
  );
}

export function Passes({ item, onChange }: { item: ItemOf<'passes'>; onChange: (pass: number) => void }) {
  const { loop, pass, first, last } = item;
  const [typed, setTyped] = useState<string | number>();
  const turn = (label: string, to: number, Icon: typeof ChevronLeft) => {
    const isPastTheEnd = to < first || to > last;
    return (
      <ActionIcon
        variant="subtle"
        color="gray"
        size="sm"
        aria-label={`${label} pass of ${loop.ref}`}
        aria-disabled={isPastTheEnd}
        data-disabled={isPastTheEnd || undefined}
        onClick={() => isPastTheEnd || onChange(to)}
      >
        <Icon size={15} aria-hidden />
      </ActionIcon>
    );
  };
  return (
    <div className={classes.passes} title={first > 1 ? `Passes before ${first} were not kept.` : undefined}>
      {turn('Previous', pass - 1, ChevronLeft)}
      Pass
      <NumberInput
        aria-label={`Pass of ${loop.ref}`}
        variant="unstyled"
        hideControls
        allowDecimal={false}
        allowNegative={false}
        w={`${String(last).length + 2}ch`}
        value={typed ?? pass}
        onChange={(value) => {
          setTyped(value);
          if (typeof value === 'number') onChange(value);
        }}
        onBlur={() => setTyped(undefined)}
      />
      <span className="figure">of {last.toLocaleString()}</span>
      {turn('Next', pass + 1, ChevronRight)}
    </div>
  );
}
