import { Group } from '@mantine/core';
import { CircleCheck, Ellipsis, Hand, Info, TriangleAlert } from 'lucide-react';
import { Fragment } from 'react';

import type { Schemas } from '../../api';
import { Panel, TextLink } from '../../components';
import classes from './Attention.module.css';
import { nextStep } from './links';

const MARKS = {
  problem: { Icon: TriangleAlert, tone: 'bad', label: 'Problem' },
  action: { Icon: Hand, tone: 'warn', label: 'Waits for someone' },
  info: { Icon: Info, tone: 'busy', label: 'Note' },
  more: { Icon: Ellipsis, tone: 'idle', label: 'More' },
};

function Item({ mark, text, step }: { mark: keyof typeof MARKS; text: string; step: [string, string] }) {
  const { Icon, tone, label } = MARKS[mark];
  return (
    <li className={classes.item}>
      <Icon size={16} color={`var(--tone-${tone})`} role="img" aria-label={label} />
      <span className="wrap">{text}</span>
      <TextLink to={step[1]}>{step[0]}</TextLink>
    </li>
  );
}

export function Attention({ overview }: { overview: Schemas['Overview'] }) {
  const { attention, omitted = {} } = overview;
  return (
    <Panel title="Needs attention">
      {attention.length ? (
        <ul className={classes.list}>
          {attention.map((concern, index) => {
            const { kind, severity, message } = concern;
            const more = !attention.slice(index + 1).some((each) => each.kind === kind) && omitted[kind];
            return (
              <Fragment key={index}>
                <Item mark={severity} text={message} step={nextStep(overview, concern)} />
                {more && (
                  <Item
                    mark="more"
                    text={`${more.toLocaleString()} more like this.`}
                    step={nextStep(overview, { kind })}
                  />
                )}
              </Fragment>
            );
          })}
        </ul>
      ) : (
        <Group p="sm" gap="xs" fz="sm">
          <CircleCheck size={16} color="var(--tone-good)" aria-hidden />
          Nothing needs attention.
        </Group>
      )}
    </Panel>
  );
}
