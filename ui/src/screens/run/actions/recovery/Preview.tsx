import { Anchor, Text } from '@mantine/core';
import { Fragment, useMemo, useState, type ReactNode } from 'react';

import type { Schemas } from '../../../../api';
import { RunLink, type Tone } from '../../../../components';
import { counted } from '../../../../format';
import { RunGraph } from '../../../../graph/RunGraph';
import type { Outline } from '../../useOutline';
import { marksIn, type RecoveryPreview } from './marks';
import classes from './Preview.module.css';

const AT_FIRST = 8;

interface Props {
  preview: RecoveryPreview;
  /** The run as it was when the preview was made. */
  outline: Outline;
  /** The options have changed since. */
  isStale: boolean;
}

/** A dry run, as lists and on the run's graph. */
export function Preview({ preview, outline: { run, steps, tasks, now }, isStale }: Props) {
  const { totals, loops = [], definitions = [], reopens = [] } = preview;
  const markOf = useMemo(() => marksIn(preview, run.workflowId), [preview, run.workflowId]);
  const place = (id: string) =>
    id !== run.workflowId && (
      <>
        {' '}
        (in <RunLink id={id} />)
      </>
    );
  const named = (list: Schemas['RunTask'][] = []) =>
    list.map(({ workflowId, referenceTaskName }) => (
      <>
        <b>{referenceTaskName}</b>
        {place(workflowId)}
      </>
    ));
  return (
    <section aria-label="Preview" aria-busy={isStale} className={classes.preview}>
      <div className={classes.lists}>
        <Part
          title="Will run"
          tone="busy"
          entries={named(preview.willRun)}
          total={totals?.willRun}
          note="The tasks after these follow as usual."
        />
        <Part
          title="May repeat work"
          tone="bad"
          entries={named(preview.interrupted)}
          total={totals?.interrupted}
          note="A worker had these when they were stopped. Look for a late result in the history."
        />
        <Part
          title="Discarded"
          tone="warn"
          entries={named(preview.discarded)}
          total={totals?.discarded}
          note="Their work is done again if the run reaches them. A sub-workflow includes the tasks in it."
        />
        <Part title="Kept" tone="good" entries={named(preview.kept)} total={totals?.kept} />
        <Part
          title="Loops"
          total={totals?.loops}
          entries={loops.map((loop) => (
            <>
              <b>{loop.referenceTaskName}</b>
              {place(loop.workflowId)} keeps {counted(loop.kept, 'item')}, resumes {loop.resumed.toLocaleString()} and
              has {loop.notStarted.toLocaleString()} to start
            </>
          ))}
        />
        <Part
          title="New definitions"
          total={totals?.definitions}
          note="The graph shows the definition that the run has now."
          entries={definitions.map(({ workflowId, name, fromVersion, toVersion }) => (
            <>
              <b>{name}</b> v{fromVersion} to {fromVersion === toVersion ? 'its present form' : `v${toVersion}`}
              {place(workflowId)}
            </>
          ))}
        />
        <Part
          title="Corrections that finished iterations do not get"
          tone="warn"
          entries={named(preview.skipped)}
          total={totals?.skipped}
        />
        <Part
          title="Reopens"
          total={totals?.reopens}
          entries={reopens.map((id) => (id === run.workflowId ? 'This run' : <RunLink id={id} />))}
        />
        {preview.truncated && (
          <Text size="xs" c="dimmed">
            The run is too large for the server to list every task. The graph marks only those that it listed.
          </Text>
        )}
      </div>
      {/* Choosing an iteration is no edit, and Enter there must not confirm the dialog. */}
      <div
        className={classes.graph}
        onInput={(event) => event.stopPropagation()}
        onKeyDown={(event) =>
          event.key === 'Enter' && event.target instanceof HTMLInputElement && event.preventDefault()
        }
      >
        <RunGraph {...{ steps, tasks, now, markOf }} isCompleted={false} />
      </div>
    </section>
  );
}

interface PartProps {
  title: string;
  tone?: Tone;
  entries: ReactNode[];
  /** The server lists only the first of many. */
  total?: number;
  note?: string;
}

function Part({ title, tone, entries, total = entries.length, note }: PartProps) {
  const [isExpanded, setExpanded] = useState(false);
  if (!total) return null;
  const shown = isExpanded ? entries : entries.slice(0, AT_FIRST);
  return (
    <div role="group" aria-label={title}>
      <Text size="sm" fw={600} c={tone && `var(--tone-${tone})`}>
        {title} ({total.toLocaleString()})
      </Text>
      <p>
        {shown.map((entry, index) => (
          <Fragment key={index}>
            {index > 0 && ', '}
            {entry}
          </Fragment>
        ))}
        {total > shown.length && ` and ${(total - shown.length).toLocaleString()} more. `}
        {entries.length > AT_FIRST && (
          <Anchor component="button" type="button" ml={4} onClick={() => setExpanded(!isExpanded)}>
            {isExpanded ? 'Show fewer' : 'Show more'}
          </Anchor>
        )}
      </p>
      {note && (
        <Text size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </div>
  );
}
