import { Button, Group, Modal, Text } from '@mantine/core';

import { useReturnedFocus } from './dialogs';

interface Props {
  title: string;
  verb: string;
  onKeep: () => void;
  onDiscard: () => void;
}

/** Asks before typed text is dropped. It is open for as long as it is rendered. */
export function DiscardQuestion({ title, verb, onKeep, onDiscard }: Props) {
  useReturnedFocus();
  return (
    <Modal opened centered size="sm" zIndex={260} title={title} onClose={onKeep} returnFocus={false}>
      <Text size="sm">What you typed will be lost.</Text>
      <Group justify="flex-end" gap="xs" mt="md">
        <Button variant="default" data-autofocus onClick={onKeep}>
          Keep editing
        </Button>
        <Button color="red.9" onClick={onDiscard}>
          {verb}
        </Button>
      </Group>
    </Modal>
  );
}
