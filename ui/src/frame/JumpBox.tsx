import { Combobox, Group, Loader, Modal, Text, TextInput, useCombobox } from '@mantine/core';
import { Search } from 'lucide-react';
import { useEffect, useRef, useState } from 'react';
import { useNavigate } from 'react-router';

import { useWorkflowNames } from '../api/names';
import { useReturnedFocus } from '../components';
import { destinations } from './destinations';

export function JumpBox({ onClose }: { onClose: () => void }) {
  const [text, setText] = useState('');
  const [isLooking, setLooking] = useState(false);
  const input = useRef<HTMLInputElement>(null);
  const navigate = useNavigate();
  const found = destinations(text.trim(), useWorkflowNames());
  const store = useCombobox({ opened: true });
  const { selectFirstOption } = store;
  useEffect(() => void selectFirstOption(), [selectFirstOption, text, found.length]);
  useReturnedFocus();

  async function jump(index: string) {
    const to = found[Number(index)]?.to;
    if (!to || isLooking) return;
    setLooking(true);
    const address = typeof to === 'string' ? to : await to();
    // The box may have been closed while the server was asked.
    if (!input.current) return;
    onClose();
    void navigate(address);
  }

  return (
    <Modal opened onClose={onClose} title="Jump to" size="lg" yOffset="12vh" returnFocus={false}>
      <Combobox store={store} onOptionSubmit={jump}>
        <Combobox.EventsTarget withExpandedAttribute>
          <TextInput
            ref={input}
            data-autofocus
            role="combobox"
            aria-label="Jump to"
            placeholder="A run's id, a correlation id, input.orderId=123, a workflow or a page"
            leftSection={isLooking ? <Loader size={15} /> : <Search size={15} />}
            value={text}
            onChange={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => event.key === 'Escape' && onClose()}
          />
        </Combobox.EventsTarget>
        <Combobox.Options mt="xs" aria-label="Destinations">
          {found.map(({ label, kind }, index) => (
            <Combobox.Option key={`${kind} ${label}`} value={String(index)}>
              <Group justify="space-between" wrap="nowrap">
                <span className="clip">{label}</span>
                <Text span size="xs" opacity={0.85} className="figure">
                  {kind}
                </Text>
              </Group>
            </Combobox.Option>
          ))}
        </Combobox.Options>
      </Combobox>
    </Modal>
  );
}
