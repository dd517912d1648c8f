import { Button, Center, Group, Modal, Paper, Text, Title } from '@mantine/core';
import { useQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';

import { api, ApiError } from '../api';
import { SignedInKey, signedInOf } from '../api/roles';
import { endSession } from '../api/singleSignOn';
import { onTokenRefused, setToken } from '../api/token';
import { ErrorState, Loading } from '../components';
import { tick } from '../components/Time';
import logo from './logo.svg';
import { SignIn } from './SignIn';
import { SingleSignOn } from './SingleSignOn';

/** Reloading clears all data that was fetched with the token. */
export function signOut() {
  // This tab has the only copy of the token, so forgetting it is enough if the server cannot be reached.
  void endSession()
    .catch(() => undefined)
    .then(() => {
      setToken(null);
      location.reload();
    });
}

/** Shows its children once the server is known to need no key, or to accept this tab's token. */
export function AuthGate({ children }: { children: ReactNode }) {
  const queries = useQueryClient();
  const caller = useQuery({
    queryKey: ['caller'],
    queryFn: () => api.get('/api/podium/me').finally(tick),
    // Do not refetch while signed out. That would reset the form of a user who switched windows to copy their key.
    refetchOnWindowFocus: ({ state }) => Boolean(state.data),
  });
  const [isRefused, setRefused] = useState(false);
  useEffect(() => onTokenRefused(() => setRefused(true)), []);

  async function signedIn() {
    setRefused(false);
    await queries.invalidateQueries();
  }

  if (caller.data) {
    return (
      <SignedInKey value={signedInOf(caller.data)}>
        {children}
        {/* The screen stays mounted behind it, so that unsaved work survives. */}
        <Modal
          opened={isRefused}
          onClose={signOut}
          closeOnClickOutside={false}
          withCloseButton={false}
          title="Sign in again"
          size="sm"
          centered
          zIndex={250}
          overlayProps={{ blur: 8 }}
        >
          <Text size="sm" mb="sm">
            {caller.data.identity ? 'Your session has ended.' : 'Your token has expired, or its key was revoked.'} What
            you typed is still here.
          </Text>
          <SingleSignOn onSignedIn={signedIn} />
          <SignIn keyId={caller.data.key?.keyId} onSignedIn={signedIn} />
          <Button variant="default" fullWidth mt="sm" onClick={signOut}>
            Sign out
          </Button>
        </Modal>
      </SignedInKey>
    );
  }
  if (!caller.error) return <Loading />;
  const needsKey = caller.error instanceof ApiError && caller.error.status === 401;
  return (
    <Center component="main" mih="90vh" p="md">
      <Paper withBorder p="xl" w={400}>
        <Group gap="xs" mb="lg">
          <img src={logo} alt="" width={28} height={28} />
          <Title order={1}>{needsKey ? 'Sign in to Podium' : 'Podium'}</Title>
        </Group>
        {needsKey ? (
          <>
            <SingleSignOn />
            <SignIn onSignedIn={signedIn} />
          </>
        ) : (
          <ErrorState error={caller.error} onRetry={() => void caller.refetch()} />
        )}
      </Paper>
    </Center>
  );
}
