import { notifications } from '@mantine/notifications';
import { useMutation, useQueryClient } from '@tanstack/react-query';

/** A change on the server: it says how it went, and then everything on screen is read again. */
export function useAction<Result, Input = void>(act: (input: Input) => Promise<Result>, done?: string) {
  const queries = useQueryClient();
  return useMutation({
    mutationFn: act,
    onSuccess: () => void (done && notifications.show({ message: done, color: 'green', role: 'status' })),
    onError: (error) =>
      void notifications.show({ title: 'That did not work', message: error.message, color: 'red', autoClose: 10_000 }),
    onSettled: () => void queries.invalidateQueries(),
  });
}
