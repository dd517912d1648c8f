import { lazy, Suspense, type ComponentProps } from 'react';

const StartDialog = lazy(async () => ({ default: (await import('./StartDialog')).StartDialog }));

/** The dialog that starts a run. Its code is loaded when it is first opened. */
export function StartRun(props: ComponentProps<typeof StartDialog>) {
  return (
    <Suspense>
      <StartDialog {...props} />
    </Suspense>
  );
}
