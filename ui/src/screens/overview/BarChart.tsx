import { Group, Text } from '@mantine/core';
import { useState, type KeyboardEvent } from 'react';

import { formatTime, Panel, type Tone } from '../../components';
import classes from './BarChart.module.css';

export interface Series {
  name: string;
  tone: Tone;
  /** One for each time. Null where nothing was measured. */
  values: (number | null)[];
}

const COMPACT = new Intl.NumberFormat(undefined, { notation: 'compact' });
const TICKS = 4;

/** The top of the axis: a round, even number at or above the highest bar. */
function ceiling(highest: number) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return [1, 2, 3, 4, 5, 6, 8].map((each) => each * unit).find((top) => top >= highest && top % 2 === 0) ?? 10 * unit;
}

interface Props {
  title: string;
  /** When each bar starts. */
  times: number[];
  series: Series[];
  /** What the legend shows while no bar is picked. */
  summary: 'total' | 'peak';
}

/** Stacked bars. Pointing at one, or moving to it with the arrow keys, puts its figures in the legend. */
export function BarChart({ title, times, series, summary }: Props) {
  const [picked, setPicked] = useState<number>();
  const last = times.length - 1;
  const top = ceiling(
    Math.max(...times.map((_, at) => series.reduce((sum, { values }) => sum + (values[at] ?? 0), 0))),
  );
  const spansDays = (times[last] ?? 0) - (times[0] ?? 0) > 2 * 86_400_000;
  const minute = (at: number) => formatTime(times[at] ?? 0).slice(spansDays ? 5 : 11, 16);
  const withZone = (at: number) => `${minute(at)}${formatTime(times[at] ?? 0).slice(19)}`;

  function figure({ values }: Series) {
    if (picked !== undefined) return values[picked]?.toLocaleString() ?? 'not measured';
    const known = values.map((value) => value ?? 0);
    return (summary === 'peak' ? Math.max(...known) : known.reduce((sum, value) => sum + value, 0)).toLocaleString();
  }

  function step({ key }: KeyboardEvent) {
    const by = Number(key === 'ArrowRight') - Number(key === 'ArrowLeft');
    if (by) setPicked(Math.min(Math.max(picked === undefined ? last : picked + by, 0), last));
  }

  const legend = (
    <Group gap="sm" fz="xs" className="figure">
      <Text span inherit c="dimmed">
        {picked === undefined ? (summary === 'peak' ? 'Peak' : 'Total') : withZone(picked)}
      </Text>
      {series.map((each) => (
        <span key={each.name}>
          <span className={classes.swatch} data-tone={each.tone} />
          {each.name} <b>{figure(each)}</b>
        </span>
      ))}
    </Group>
  );
  const reading = series.map((each) => `${each.name} ${figure(each)}`).join(', ');

  return (
    <Panel title={title} actions={legend}>
      <div className={classes.chart}>
        <div className={classes.scale} aria-hidden>
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{COMPACT.format(value)}</span>
          ))}
        </div>
        <div
          className={classes.plot}
          role="slider"
          tabIndex={0}
          aria-label={`${title} over time`}
          aria-valuemin={0}
          aria-valuemax={last}
          aria-valuenow={picked ?? last}
          aria-valuetext={`${picked === undefined ? summary : withZone(picked)}: ${reading}`}
          onKeyDown={step}
          onBlur={() => setPicked(undefined)}
          onPointerLeave={() => setPicked(undefined)}
        >
          {times.map((time, at) => (
            <div
              key={time}
              className={classes.bar}
              data-picked={at === picked || undefined}
              onPointerEnter={() => setPicked(at)}
            >
              {series.map(({ name, tone, values }) =>
                values[at] ? (
                  <div key={name} data-tone={tone} style={{ height: `${(100 * values[at]) / top}%` }} />
                ) : null,
              )}
            </div>
          ))}
        </div>
        <div className={classes.times} aria-hidden>
          {Array.from({ length: TICKS + 1 }, (_, tick) => (
            <span key={tick}>{tick === TICKS ? withZone(last) : minute(Math.round((tick * last) / TICKS))}</span>
          ))}
        </div>
      </div>
    </Panel>
  );
}
