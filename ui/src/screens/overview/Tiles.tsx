import { SimpleGrid, Text } from '@mantine/core';
import { Link } from 'react-router';

import type { Schemas } from '../../api';
import { runsLink } from '../../links';
import { endedLink, FAILED } from './links';
import classes from './Tiles.module.css';

interface Props {
  label: string;
  value: number;
  note: string;
  to: string;
  isAlert?: boolean;
}

function Tile({ label, value, note, to, isAlert }: Props) {
  return (
    <Link to={to} className={classes.tile}>
      <Text size="xs" fw={600} c="dimmed">
        {label}
      </Text>
      <Text fz={24} fw={600} lh={1.35} className="figure" c={isAlert && value ? 'var(--tone-bad)' : undefined}>
        {value.toLocaleString()}
      </Text>
      <Text size="xs" c="dimmed">
        {note}
      </Text>
    </Link>
  );
}

/** Each tile counts the list that it opens. Where the server has too many runs to count, the tile says what differs. */
export function Tiles({ overview }: { overview: Schemas['Overview'] }) {
  const { totals, window } = overview;
  const period = `in the last ${window}`;
  const ended = (still: number | null | undefined, ever: number, change: string) =>
    still == null
      ? { value: ever, note: `${period}, including runs ${change} or removed since` }
      : { value: still, note: period };
  return (
    <SimpleGrid cols={{ base: 2, sm: 3, lg: 6 }} spacing="sm">
      <Tile
        label="Running"
        value={totals.running}
        note={totals.paused ? `besides ${totals.paused.toLocaleString()} paused` : 'now'}
        to={runsLink({ status: 'RUNNING' })}
      />
      <Tile
        label="Completed"
        {...ended(totals.stillCompleted, totals.completed, 'restarted')}
        to={endedLink(overview, { status: 'COMPLETED' })}
      />
      <Tile
        label="Failed or timed out"
        isAlert
        {...ended(totals.stillFailed, totals.failed, 'retried')}
        to={endedLink(overview, { status: FAILED })}
      />
      <Tile
        label="Tasks in queues"
        value={totals.readyTasks}
        note={`ready; workers hold ${totals.runningTasks.toLocaleString()}`}
        to="/queues"
      />
      <Tile label="Human tasks" value={totals.humanTasks} note="to answer" to="/inbox" />
      <Tile label="Dead letters" value={totals.deadLetters} isAlert note="to replay or discard" to="/dead-letters" />
    </SimpleGrid>
  );
}
