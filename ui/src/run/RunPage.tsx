import { useQuery } from '@tanstack/react-query';
import { useParams } from 'react-router';

import { api } from '../api';
import { JsonView, Loaded, Page, StatusBadge } from '../components';

export function RunPage() {
  const { id = '' } = useParams();
  const run = useQuery({
    queryKey: ['run', id],
    queryFn: ({ signal }) =>
      api.get('/api/workflow/{workflow_id}', { path: { workflow_id: id }, query: { includeTasks: false }, signal }),
  });
  return (
    <Loaded query={run}>
      {({ workflowName, status, input }) => (
        <Page title={workflowName} beside={<StatusBadge status={status} />}>
          <JsonView label="Input" value={input} />
        </Page>
      )}
    </Loaded>
  );
}
