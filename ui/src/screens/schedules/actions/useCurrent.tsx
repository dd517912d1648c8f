import { Alert } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { TriangleAlert } from 'lucide-react';

import { healthQuery, type Health } from '../health';

export interface DialogProps {
  /** As it was when the dialog opened. */
  schedule: Health;
  onClose: () => void;
}

/** Follows the schedule that a dialog is about. `notice` tells of a change or a deletion since the dialog opened. */
export function useCurrent(opened: Health) {
  const { data } = useQuery(healthQuery(opened.name));
  const current = data ?? opened;
  const isGone = data === null;
  const change = isGone ? 'been deleted' : current.etag !== opened.etag && changeOf(opened, current);
  const notice = change && (
    <Alert color="yellow" py="xs" icon={<TriangleAlert size={18} />}>
      The schedule has {change} since this dialog opened.
      {current.pausedReason && !isGone && ` The reason for its pause is: ${current.pausedReason}`}
    </Alert>
  );
  return { current, isGone, notice };
}

function changeOf(before: Health, after: Health) {
  if ((before.state === 'PAUSED') === (after.state === 'PAUSED')) return 'been changed';
  return after.state === 'PAUSED' ? 'been paused' : 'been resumed';
}
