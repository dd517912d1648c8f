import { Anchor, Paper, Text } from '@mantine/core';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, stringifyJson, type Schemas } from '../../api';
import { Aside, DataTable, Loaded, StatusBadge, Time, type Column } from '../../components';
import classes from './Run.module.css';
import { PageButtons, usePages } from './PageButtons';
import type { Run } from './useOutline';

const AT_FIRST = 2;
const PAGE_SIZE = 20;

const COLUMNS: Column<Schemas['KeptReply']>[] = [
  { name: 'For the task', width: '22%', cell: (reply) => reply.taskReferenceName ?? 'The next WAIT' },
  { name: 'Ends it as', width: 130, cell: ({ status }) => <StatusBadge status={status} /> },
  {
    name: 'From',
    width: '18%',
    cell: ({ source, handler }) => (
      <>
        {source === 'api' ? 'The API' : source}
        <Aside>{handler && `By the handler ${handler}`}</Aside>
      </>
    ),
  },
  { name: 'Output', width: '26%', cell: ({ output }) => (output ? stringifyJson(output).slice(0, 200) : 'Not shown') },
  { name: 'Expires', width: 200, cell: ({ expireTime }) => <Time value={expireTime} absolute /> },
];

/** The replies that came before their tasks. Only an open run has any. */
export function KeptReplies({ run }: { run: Run }) {
  const [isExpanded, setExpanded] = useState(false);
  const pages = usePages(0);
  const query = isExpanded ? { start: pages.start, size: PAGE_SIZE } : { size: AT_FIRST };
  const page = useQuery({
    queryKey: ['kept-replies', run.workflowId, query],
    queryFn: ({ signal }) =>
      api.get('/api/podium/workflows/{workflow_id}/kept-replies', {
        path: { workflow_id: run.workflowId },
        query,
        signal,
      }),
    placeholderData: keepPreviousData,
    refetchInterval: 3000,
  });
  if (!page.data?.totalHits && !page.error) return null;
  return (
    <Paper component="section" aria-label="Kept replies" withBorder className={classes.kept}>
      <Loaded query={page}>
        {({ totalHits, results, nextStart }) => (
          <>
            <Text size="sm" px="sm" pt={8}>
              <b>Kept replies ({totalHits.toLocaleString()}).</b> Each is applied when its task opens, or becomes a dead
              letter when it expires.{' '}
              {(isExpanded || nextStart !== null) && (
                <Anchor component="button" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
                  {isExpanded ? 'Show fewer' : 'Show all'}
                </Anchor>
              )}
            </Text>
            <DataTable
              label="Kept replies"
              columns={COLUMNS}
              rows={results}
              keyOf={(reply) => String(results.indexOf(reply))}
            />
            {isExpanded && <PageButtons pages={pages} next={nextStart} isStale={page.isPlaceholderData} />}
          </>
        )}
      </Loaded>
    </Paper>
  );
}
