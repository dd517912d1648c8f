import { Alert, Button, Divider, Stack } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api } from '../api';
import { signInByPopup, signInByRedirect, signInProblem } from '../api/singleSignOn';

/** Shows nothing unless the server has a provider. With `onSignedIn`, the page stays open and keeps unsaved work. */
export function SingleSignOn({ onSignedIn }: { onSignedIn?: () => Promise<unknown> }) {
  const offer = useQuery({ queryKey: ['single-sign-on'], queryFn: () => api.get('/api/podium/oidc') });
  const [problem, setProblem] = useState(onSignedIn ? undefined : signInProblem());
  if (!offer.data?.enabled) return null;

  function signIn() {
    setProblem(undefined);
    const attempt = onSignedIn ? signInByPopup().then(onSignedIn) : signInByRedirect();
    attempt.catch((error: Error) => setProblem(error.message));
  }

  return (
    <Stack gap="sm" mb="sm">
      <Button onClick={signIn}>Continue with single sign-on</Button>
      {problem && (
        <Alert color="red" className="wrap">
          {problem}
        </Alert>
      )}
      <Divider label="or use a key" styles={{ label: { color: 'var(--mantine-color-text)' } }} />
    </Stack>
  );
}
