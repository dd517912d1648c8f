import { Alert } from '@mantine/core';
import { TriangleAlert } from 'lucide-react';

import { TextLink } from '../components';
import { runLink } from '../links';
import type { Run } from './useOutline';

/** For an operation that keeps the results of completed tasks. */
export function UndoneWarning({ run: { failureWorkflowId } }: { run: Run }) {
  if (!failureWorkflowId) return null;
  return (
    <Alert color="yellow" icon={<TriangleAlert size={18} />}>
      <p style={{ margin: 0 }}>
        This run's <TextLink to={runLink(failureWorkflowId)}>failure workflow</TextLink> was started, and may have
        undone the completed tasks. They are not done again.
      </p>
    </Alert>
  );
}
