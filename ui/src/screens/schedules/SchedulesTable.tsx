import { Anchor, Group, Text } from '@mantine/core';

import { Aside, DataTable, TextLink, Time } from '../../components';
import { runLink } from '../../links';
import { ActionButtons, type OpenDialog } from './actions/ActionButtons';
import { OutcomeBadge, policyOf, runsOf, StateBadge, type Health } from './health';
import { ZonedTime } from './ZonedTime';

const TIMINGS_SHOWN = 2;

function Timings({ timings, overlapPolicy }: Health) {
  return (
    <>
      {timings.slice(0, TIMINGS_SHOWN).map(({ cronExpression, zoneId }, index) => (
        <div key={index}>
          <span className="mono" title={cronExpression}>
            {cronExpression}
          </span>
          <Aside>{zoneId}</Aside>
        </div>
      ))}
      {timings.length > TIMINGS_SHOWN && <Aside>{`and ${timings.length - TIMINGS_SHOWN} more`}</Aside>}
      {overlapPolicy !== 'allow' && <Aside>{`On overlap: ${policyOf(overlapPolicy).label.toLowerCase()}`}</Aside>}
    </>
  );
}

function Next({ nextTimes: [next], state }: Health) {
  if (!next) return '–';
  if (state === 'ALL_PAUSED') return 'Not until all firing is resumed';
  return (
    <>
      <ZonedTime {...next} />
      <Text size="xs" c="dimmed">
        <Time value={next.time} />
      </Text>
    </>
  );
}

function LastOutcome({ name, lastFiring: last }: Health) {
  if (!last) return 'None yet';
  return (
    <>
      <Group gap="2px 8px">
        <OutcomeBadge {...last} />
        <TextLink to={runsOf(name)}>Runs</TextLink>
      </Group>
      <Text size="xs" c="dimmed">
        {last.workflowId && last.workflowStatus ? (
          <TextLink to={runLink(last.workflowId)} title="Open this run" inherit>
            <ZonedTime time={last.scheduledTime} zoneId={last.zoneId} />
          </TextLink>
        ) : (
          <ZonedTime time={last.scheduledTime} zoneId={last.zoneId} />
        )}
      </Text>
      <Aside>{last.reason}</Aside>
    </>
  );
}

interface Props {
  schedules: Health[];
  onShow: (name: string) => void;
  onOpen: OpenDialog;
}

export function SchedulesTable({ schedules, onShow, onOpen }: Props) {
  return (
    <DataTable
      label="Schedules"
      rows={schedules}
      keyOf={({ name }) => name}
      columns={[
        {
          name: 'Name',
          wraps: true,
          cell: (schedule) => (
            <>
              <Anchor component="button" fw={500} ta="left" className="wrap" onClick={() => onShow(schedule.name)}>
                {schedule.name}
              </Anchor>
              <Text size="xs" c="dimmed" className="clip" title={schedule.workflowName}>
                Starts {schedule.workflowName}
              </Text>
              <Aside>{schedule.description}</Aside>
            </>
          ),
        },
        {
          name: 'State',
          width: 130,
          cell: ({ state, pausedReason, queued }) => (
            <>
              <StateBadge state={state} />
              <Aside>{pausedReason}</Aside>
              {queued > 0 && <Aside>{`${queued.toLocaleString()} queued`}</Aside>}
            </>
          ),
        },
        { name: 'When', width: 160, cell: (schedule) => <Timings {...schedule} /> },
        { name: 'Next', width: 166, cell: (schedule) => <Next {...schedule} /> },
        { name: 'Last outcome', cell: (schedule) => <LastOutcome {...schedule} /> },
        {
          name: 'Actions',
          heading: null,
          width: 218,
          cell: (schedule) => <ActionButtons schedule={schedule} onOpen={onOpen} />,
        },
      ]}
    />
  );
}
