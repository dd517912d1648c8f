import '@fontsource-variable/inter/wght.css';
import '@mantine/core/styles.css';
import '@mantine/notifications/styles.css';
import './global.css';

import { MantineProvider } from '@mantine/core';
import { Notifications } from '@mantine/notifications';
import { QueryClient, QueryClientProvider, replaceEqualDeep } from '@tanstack/react-query';
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { createHashRouter } from 'react-router';
import { RouterProvider } from 'react-router/dom';

import { ApiError, stringifyJson } from './api';
import { finishSignIn } from './api/singleSignOn';
import { closeTopDialogOnEscape } from './components/dialogs';
import { numberTypedAddresses } from './components/LeaveGuard';
import { routes } from './routes';
import { cssVariables, theme } from './theme';

const isTransient = (error: Error) => error instanceof ApiError && (error.status === 0 || error.status >= 500);

/** Skips React Query's structural sharing where it would lose a key named `__proto__` or a change in key order. */
function structuralSharing(last: unknown, next: unknown) {
  const shared = replaceEqualDeep(last, next);
  return shared === next || stringifyJson(shared) === stringifyJson(next) ? shared : next;
}

// Ignore the browser's offline status, since the server may be on this machine.
const queries = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: 'always',
      structuralSharing,
      retry: (failures, error) => failures < 1 && isTransient(error),
    },
    mutations: { networkMode: 'always' },
  },
});

const root = createRoot(document.getElementById('root') as HTMLElement);

function start() {
  closeTopDialogOnEscape();
  numberTypedAddresses();
  root.render(
    'rawJSON' in JSON ? (
      <StrictMode>
        <MantineProvider theme={theme} cssVariablesResolver={cssVariables} defaultColorScheme="auto">
          <QueryClientProvider client={queries}>
            <RouterProvider router={createHashRouter(routes)} />
            <Notifications limit={3} />
          </QueryClientProvider>
        </MantineProvider>
      </StrictMode>
    ) : (
      <p>
        This browser would round big numbers in payloads. Use Chrome or Edge 114, Firefox 135, Safari 18.4, or newer.
      </p>
    ),
  );
}

void finishSignIn().then((isMain) => (isMain ? start() : root.render(<p>You can close this window.</p>)));
