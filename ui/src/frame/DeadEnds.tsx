import { Anchor } from '@mantine/core';
import { Compass } from 'lucide-react';
import { Link, useRouteError } from 'react-router';

import { Empty, ErrorState, Page } from '../components';

export function NoSuchPage() {
  return (
    <Page title="Not found">
      <Empty title="The console has no such page" Icon={Compass}>
        <Anchor component={Link} to="/">
          Go to the overview
        </Anchor>
      </Empty>
    </Page>
  );
}

/** Reloading also mends the commonest cause: an upgrade has replaced the files that this tab asks for. */
export function Crashed() {
  const error = useRouteError();
  return (
    <Page title="This page cannot be shown">
      <ErrorState error={error instanceof Error ? error : new Error(String(error))} onRetry={() => location.reload()} />
    </Page>
  );
}
