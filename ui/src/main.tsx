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
import { routes } from './routes';
import { cssVariables, theme } from './theme';

const mayPass = (error: Error) => error instanceof ApiError && (error.status === 0 || error.status >= 500);

/** Reusing the unchanged parts of the last answer loses a key named `__proto__`, and a new order of keys. */
function structuralSharing(last: unknown, next: unknown) {
  const shared = replaceEqualDeep(last, next);
  return shared === next || stringifyJson(shared) === stringifyJson(next) ? shared : next;
}

// The server may be on this machine, so the browser's idea of being offline says nothing.
const queries = new QueryClient({
  defaultOptions: {
    queries: { networkMode: 'always', structuralSharing, retry: (failures, error) => failures < 1 && mayPass(error) },
    mutations: { networkMode: 'always' },
  },
});

createRoot(document.getElementById('root') as HTMLElement).render(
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
    <p>This browser would round big numbers in payloads. Use Chrome or Edge 114, Firefox 135, Safari 18.4, or newer.</p>
  ),
);
