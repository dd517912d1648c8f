import { Fragment, type ReactNode } from 'react';

import { isJsonObject, stringifyJson } from '../../api';
import { JsonView } from '../../components';
import classes from './Inbox.module.css';

const MAX_MEMBERS = 50;
const MAX_DEPTH = 3;
const MAX_TEXT_LENGTH = 2000;

/** Names and their values. One with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className={classes.facts}>
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

function inWords(value: unknown) {
  if (typeof value === 'boolean') return value ? 'Yes' : 'No';
  return typeof value === 'string' ? value || '–' : value === null ? '–' : stringifyJson(value);
}

const isNested = (value: unknown): value is object => Array.isArray(value) || isJsonObject(value);

/** The members of a payload on one line. */
export function inOneLine(value: object, depth = 0): string {
  const members = Object.entries(value).slice(0, MAX_MEMBERS);
  const texts = members.map(([key, member]) => {
    const text = !isNested(member) ? inWords(member) : depth < MAX_DEPTH ? `(${inOneLine(member, depth + 1)})` : '…';
    return Array.isArray(value) ? text : `${key}: ${text}`;
  });
  return texts.join(', ');
}

/** A payload for people who do not read JSON. Only what is large or deeply nested is shown as JSON. */
export function Values({ label, value, depth = 0 }: { label: string; value: object; depth?: number }) {
  const members = Object.entries(value);
  if (!members.length) return depth ? '–' : null;
  const isLarge = depth ? stringifyJson(value).length > MAX_TEXT_LENGTH : members.length > MAX_MEMBERS;
  if (isLarge || depth > MAX_DEPTH) return <JsonView label={label} value={value} maxHeight={220} />;
  return (
    <dl className={classes.facts}>
      {members.map(([key, member]) => {
        const name = Array.isArray(value) ? `${Number(key) + 1}.` : key;
        const isWide = isNested(member) ? Object.keys(member).length > 0 : inWords(member).length > MAX_TEXT_LENGTH;
        return (
          <Fragment key={key}>
            <dt>{name}</dt>
            <dd data-wide={isWide || undefined}>
              {isNested(member) ? (
                <Values label={name} value={member} depth={depth + 1} />
              ) : isWide ? (
                <JsonView label={name} value={member} maxHeight={220} />
              ) : (
                inWords(member)
              )}
            </dd>
          </Fragment>
        );
      })}
    </dl>
  );
}
