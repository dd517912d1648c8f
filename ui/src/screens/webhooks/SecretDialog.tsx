import { Button, Group, Modal, Stack, Text, TextInput } from '@mantine/core';

import { Copy, useLeaveGuard, useReturnedFocus } from '../../components';
import { addressOf } from './webhooks';

export interface Generated {
  name: string;
  secret: string;
  isOutgoing: boolean;
}

const Copyable = ({ label, text }: { label: string; text: string }) => (
  <TextInput
    label={label}
    value={text}
    readOnly
    styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)', fontSize: 12 } }}
    onFocus={(event) => event.currentTarget.select()}
    rightSection={<Copy text={text} what={`the ${label.toLowerCase()}`} />}
  />
);

/** Only its own button closes it, since the secret cannot be shown again. */
export function SecretDialog({ generated, onClose }: { generated: Generated; onClose: () => void }) {
  const { name, secret, isOutgoing } = generated;
  useReturnedFocus();
  useLeaveGuard(() => true);
  return (
    <Modal
      opened
      title={`The secret of ${name}`}
      size="lg"
      withCloseButton={false}
      onClose={() => {}}
      returnFocus={false}
    >
      <Stack fz="sm">
        <Text inherit>
          Copy it now: it is never shown again.{' '}
          {isOutgoing ? 'The receiver checks each call with it.' : 'The sender signs each call with it.'}
        </Text>
        <Copyable label="Signing secret" text={secret} />
        {!isOutgoing && <Copyable label="Address to call" text={addressOf(name)} />}
        <Group justify="flex-end">
          <Button onClick={onClose}>Done</Button>
        </Group>
      </Stack>
    </Modal>
  );
}
