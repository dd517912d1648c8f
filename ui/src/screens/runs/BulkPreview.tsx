import { Paper, Stack, Table, Text } from '@mantine/core';

import type { Schemas } from '../../api';
import { RunLink } from '../../components';
import { counted } from '../../format';
import { countsInWords } from '../../model/bulkJobs';

const MAX_TASKS = 12;
const MAX_PROBLEMS = 5;

const TASK_LISTS = [
  { list: 'willRun', label: 'Will run' },
  { list: 'kept', label: 'Keeps' },
  {
    list: 'discarded',
    label: 'Discards',
    warning: 'Finished or open work, which may be done again. A sub-workflow includes the tasks in it.',
  },
  { list: 'interrupted', label: 'May repeat', warning: 'Stopped while a worker had them, so the work may be done.' },
  { list: 'skipped', label: 'Skips', warning: 'Finished iterations or items do not go back for these corrections.' },
] as const;

function tasksInWords(tasks: Schemas['TaskCount'][]) {
  const listed = tasks.slice(0, MAX_TASKS).map((each) => `${each.referenceTaskName} (${each.count.toLocaleString()})`);
  return listed.join(', ') + (tasks.length > MAX_TASKS ? ', and others' : '');
}

/** What the server says that a job would do. */
export function BulkPreview({ preview }: { preview: Schemas['BulkPreview'] }) {
  const { matched, sampled, counts, results } = preview;
  const problems = results.filter(({ outcome }) => outcome === 'REFUSED' || outcome === 'FAILED');
  return (
    <Paper component="section" aria-label="Preview" withBorder p="sm" bg="var(--surface-sunken)">
      <Stack gap={6}>
        <Text inherit fw={600} role="status">
          {matched ? `${counted(matched, 'run')} ${matched === 1 ? 'matches' : 'match'}.` : 'No run matches.'}
          {sampled < matched && ` The server tried the oldest ${sampled.toLocaleString()}; the others may differ.`}
        </Text>
        {sampled > 0 && (
          <Table horizontalSpacing={0} verticalSpacing={3} withRowBorders={false} highlightOnHover={false}>
            <Table.Tbody style={{ verticalAlign: 'baseline' }}>
              <Table.Tr>
                <Table.Th scope="row" w={90}>
                  Would be
                </Table.Th>
                <Table.Td>{countsInWords(counts)}</Table.Td>
              </Table.Tr>
              {TASK_LISTS.filter(({ list }) => preview[list].length).map((row) => (
                <Table.Tr key={row.list}>
                  <Table.Th scope="row">{row.label}</Table.Th>
                  <Table.Td>
                    {tasksInWords(preview[row.list])}
                    {'warning' in row && (
                      <Text size="xs" c="var(--tone-warn)">
                        {row.warning}
                      </Text>
                    )}
                  </Table.Td>
                </Table.Tr>
              ))}
              {problems.length > 0 && (
                <Table.Tr>
                  <Table.Th scope="row">Refuses</Table.Th>
                  <Table.Td>
                    {problems.slice(0, MAX_PROBLEMS).map(({ workflowId, detail }) => (
                      <Text key={workflowId} inherit mb={4}>
                        <RunLink id={workflowId} /> {detail}
                      </Text>
                    ))}
                    {problems.length > MAX_PROBLEMS && `And ${problems.length - MAX_PROBLEMS} more.`}
                  </Table.Td>
                </Table.Tr>
              )}
            </Table.Tbody>
          </Table>
        )}
      </Stack>
    </Paper>
  );
}
