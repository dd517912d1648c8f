/** What is shown in place of the frame. */

import { Anchor, Button, Center, Group, Paper, Stack, Text, Title } from '@mantine/core';
import { useEffect, type ReactNode } from 'react';

import { consoleUrl, currentNamespace, type Schemas } from '../api';
import { namespaceInUrl } from '../api/namespace';
import { currentToken } from '../api/token';
import { Loading } from '../components';
import logo from './logo.svg';

type Namespaces = Schemas['NamespaceView'][] | undefined;

export function Card({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Center component="main" mih="90vh" p="md">
      <Paper withBorder p="xl" w={400}>
        <Group gap="xs" mb="lg" wrap="nowrap">
          <img src={logo} alt="" width={28} height={28} />
          <Title order={1}>{title}</Title>
        </Group>
        {children}
      </Paper>
    </Center>
  );
}

const othersIn = (namespaces: Namespaces = []) =>
  namespaces.filter(({ name, state }) => state === 'ready' && name !== currentNamespace());

export function OtherNamespaces({ namespaces }: { namespaces: Namespaces }) {
  const others = othersIn(namespaces);
  if (!others.length) return null;
  return (
    <Stack component="nav" aria-label="Other namespaces" gap={6} mt="md" mah="40vh" style={{ overflowY: 'auto' }}>
      <Title order={2}>Go to another</Title>
      {others.map(({ name }) => (
        <Anchor key={name} href={consoleUrl(name)} size="sm" className="wrap">
          {name}
        </Anchor>
      ))}
    </Stack>
  );
}

interface Props {
  namespaces: Namespaces;
  /** Otherwise the caller has no role in it, and may not learn whether it exists. */
  isMissing: boolean;
  /** False once the caller has worked here, who must not be moved to another namespace unawares. */
  mayRedirect: boolean;
  onSignOut: () => void;
}

/** Someone who came to the server's own address is taken to their first namespace. Anyone else gets a message. */
export function OutsideNamespace({ namespaces, isMissing, mayRedirect, onSignOut }: Props) {
  const home = mayRedirect && !namespaceInUrl() ? othersIn(namespaces)[0]?.name : undefined;
  useEffect(() => {
    if (home) location.replace(consoleUrl(home, location.hash.slice(1) || '/'));
  }, [home]);
  if (home) return <Loading />;
  return (
    <Card title={isMissing ? 'No such namespace' : 'No access'}>
      <Text size="sm" className="wrap">
        {isMissing
          ? `There is no namespace named ${currentNamespace()}. It may have been removed.`
          : `You have no role in a namespace named ${currentNamespace()}. Check the address, or ask an admin.`}
      </Text>
      <OtherNamespaces namespaces={namespaces} />
      {currentToken() && (
        <Button variant="default" fullWidth mt="md" onClick={onSignOut}>
          Sign out
        </Button>
      )}
    </Card>
  );
}
