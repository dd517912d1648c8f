import { Button, Modal, Text } from '@mantine/core';
import { useQuery, useQueryClient } from '@tanstack/react-query';
import { useEffect, useState, type ReactNode } from 'react';

import { api, ApiError, currentNamespace } from '../api';
import { isAdminOfServer, useNamespaces } from '../api/names';
import { SignedInKey, signedInOf } from '../api/roles';
import { endSession } from '../api/singleSignOn';
import { onTokenRefused, setToken } from '../api/token';
import { ErrorState, Loading } from '../components';
import { tick } from '../components/Time';
import { Card, OtherNamespaces, OutsideNamespace } from './OutsideNamespace';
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

/** Shows its children once the server is known to need no key, or to accept this tab's token here. */
export function AuthGate({ children }: { children: ReactNode }) {
  const queries = useQueryClient();
  const caller = useQuery({
    queryKey: ['caller'],
    queryFn: () => api.get('/api/podium/me').finally(tick),
    // Do not refetch while signed out. That would reset the form of a user who switched windows to copy their key.
    refetchOnWindowFocus: ({ state }) => Boolean(state.data),
  });
  const status = caller.error instanceof ApiError ? caller.error.status : undefined;
  const namespaces = useNamespaces(Boolean(caller.data) || (Boolean(status) && status !== 401));
  const isMissing = status === 404 || isAdminOfServer(namespaces.data);
  const isListed = namespaces.data?.some(({ name }) => name === currentNamespace());
  const isOutside = isListed === false || status === 403 || status === 404;
  // The server describes a caller under /api even if they have no role there. Only the list then tells.
  const isLimited = Boolean(caller.data?.key?.namespaces) || caller.data?.identity?.roles.length === 0;
  const isKnown = !isLimited || namespaces.isFetched;
  const [wasInside, setInside] = useState(false);
  if (caller.data && isKnown && !isOutside && !wasInside) setInside(true);
  const [isRefused, setRefused] = useState(false);
  useEffect(() => onTokenRefused(() => setRefused(true)), []);

  async function signedIn() {
    setRefused(false);
    await queries.invalidateQueries();
  }

  if (isOutside && status !== 401) {
    return (
      <OutsideNamespace
        namespaces={namespaces.data}
        isMissing={isMissing}
        mayRedirect={!wasInside}
        onSignOut={signOut}
      />
    );
  }
  if (caller.data && (isKnown || wasInside)) {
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
  return status === 401 ? (
    <Card title="Sign in to Podium">
      <SingleSignOn />
      <SignIn onSignedIn={signedIn} />
    </Card>
  ) : (
    <Card title="Podium">
      <ErrorState error={caller.error} onRetry={() => void caller.refetch()} />
      <OtherNamespaces namespaces={namespaces.data} />
    </Card>
  );
}
