import { Anchor, Stack, Title } from '@mantine/core';
import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query';

import { api, type Schemas } from '../../api';
import { DataTable, ErrorState, Loaded, Time, type Column } from '../../components';
import { PageButtons, usePages } from './PageButtons';
import { isRunOpen, type Run } from './useOutline';

type File = Schemas['FileHandle'];

const PAGE_SIZE = 20;

const idOf = ({ fileHandleId }: File) => fileHandleId.slice(fileHandleId.lastIndexOf('/') + 1);

/** The files that the run created. Nothing is shown for a run that has none. */
export function Files({ run }: { run: Run }) {
  const pages = usePages(0);
  const page = useQuery({
    queryKey: ['files', run.workflowId, run.status, pages.start],
    queryFn: ({ signal }) =>
      api.get('/api/podium/workflows/{workflow_id}/files', {
        path: { workflow_id: run.workflowId },
        query: { start: pages.start, size: PAGE_SIZE },
        signal,
      }),
    placeholderData: keepPreviousData,
    refetchInterval: isRunOpen(run) && 5000,
  });
  // A download URL expires, so each press asks for a new one.
  const download = useMutation({
    mutationFn: (file: File) =>
      api.get('/api/files/{workflow_id}/{file_id}/download-url', {
        path: { workflow_id: run.workflowId, file_id: idOf(file) },
      }),
    onSuccess: ({ downloadUrl }) => window.location.assign(downloadUrl),
  });
  if (!page.data?.results.length && !page.error) return null;

  const columns: Column<File>[] = [
    {
      name: 'Name',
      width: '40%',
      cell: (file) => (
        <Anchor component="button" size="sm" ta="left" onClick={() => download.mutate(file)}>
          {file.fileName || idOf(file)}
        </Anchor>
      ),
    },
    { name: 'Type', cell: ({ contentType }) => contentType },
    { name: 'Bytes', width: 130, cell: ({ fileSize }) => fileSize.toLocaleString() },
    { name: 'Uploaded', width: 200, cell: ({ updatedAt }) => <Time value={updatedAt} absolute /> },
  ];
  return (
    <Stack gap={6} p="sm">
      <Title order={2}>Files</Title>
      {download.error && <ErrorState error={download.error} />}
      <Loaded query={page}>
        {({ results, nextStart }) => (
          <>
            <DataTable label="Files" columns={columns} rows={results} keyOf={idOf} />
            <PageButtons pages={pages} next={nextStart} isStale={page.isPlaceholderData} />
          </>
        )}
      </Loaded>
    </Stack>
  );
}
