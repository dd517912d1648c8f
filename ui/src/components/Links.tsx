import { Anchor, type AnchorProps } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'react-router';

import { runLink } from '../links';

export function TextLink(props: AnchorProps & { to: string; title?: string; children: ReactNode }) {
  return <Anchor component={Link} {...props} />;
}

/** Ids begin with the time, so it is their ends that tell runs apart. */
export function RunLink({ id }: { id?: string | null }) {
  if (!id) return <>–</>;
  return (
    <TextLink to={runLink(id)} title={id} ff="monospace" fz="xs" className="figure">
      …{id.slice(-12)}
    </TextLink>
  );
}
