import { Combobox, Group, Modal, Text, TextInput, useCombobox } from '@mantine/core';
import { Boxes, ChevronsUpDown, Search } from 'lucide-react';
import { useEffect, useState } from 'react';
import { useLocation } from 'react-router';

import { consoleUrl, currentNamespace, DEFAULT_NAMESPACE, type Schemas } from '../api';
import { useNamespaces } from '../api/names';
import { useReturnedFocus } from '../components';
import classes from './Frame.module.css';
import { SCREEN_GROUPS } from './navigation';

/** The screen of the menu that a path is under. Ids and filters are left behind, since they are one namespace's. */
function screenOf(pathname: string) {
  const first = `/${pathname.split('/')[1]}`;
  return SCREEN_GROUPS.some(({ screens }) => screens.some(({ to }) => to === first)) ? first : '/';
}

function Chooser({ namespaces, onClose }: { namespaces: Schemas['NamespaceView'][]; onClose: () => void }) {
  const [text, setText] = useState('');
  const { pathname } = useLocation();
  const wanted = text.trim().toLowerCase();
  const matching = namespaces.filter(({ name, description }) =>
    `${name} ${description ?? ''}`.toLowerCase().includes(wanted),
  );
  // Enter takes the first, which must be the one whose whole name was typed.
  const found = matching.sort((a, b) => Number(b.name === wanted) - Number(a.name === wanted));
  const store = useCombobox({ opened: true });
  const { selectFirstOption } = store;
  useEffect(() => void selectFirstOption(), [selectFirstOption, text]);
  useReturnedFocus();

  function choose(name: string) {
    onClose();
    if (name !== currentNamespace()) location.assign(consoleUrl(name, screenOf(pathname)));
  }

  return (
    <Modal opened onClose={onClose} title="Switch namespace" yOffset="12vh" returnFocus={false}>
      <Combobox store={store} onOptionSubmit={choose}>
        <Combobox.EventsTarget withExpandedAttribute>
          <TextInput
            data-autofocus
            role="combobox"
            aria-label="Find a namespace"
            placeholder="Find a namespace"
            autoCapitalize="none"
            leftSection={<Search size={15} />}
            value={text}
            onChange={(event) => setText(event.currentTarget.value)}
            onKeyDown={(event) => event.key === 'Escape' && onClose()}
          />
        </Combobox.EventsTarget>
        <Combobox.Options mt="xs" aria-label="Namespaces" tabIndex={0} mah="50dvh" style={{ overflowY: 'auto' }}>
          {found.map(({ name, description }) => (
            <Combobox.Option key={name} value={name}>
              <Group justify="space-between" wrap="nowrap">
                <span className="wrap">{name}</span>
                <Text span size="xs" opacity={0.85} maw="50%" className="clip">
                  {name === currentNamespace() ? 'Current' : description}
                </Text>
              </Group>
            </Combobox.Option>
          ))}
        </Combobox.Options>
        {!found.length && <Combobox.Empty>No namespace matches</Combobox.Empty>}
      </Combobox>
    </Modal>
  );
}

/** With nothing to switch to, it is only the namespace's name, or nothing at all in the default one. */
export function NamespaceSwitcher() {
  const namespaces = useNamespaces().data?.filter(({ state }) => state === 'ready') ?? [];
  const [isOpen, setOpen] = useState(false);
  const current = currentNamespace();
  const label = (
    <>
      <Boxes size={15} aria-hidden />
      <span className="clip" title={current}>
        {current}
      </span>
    </>
  );
  const className = `${classes.item} ${classes.switcher}`;
  if (namespaces.length < 2) {
    return current === DEFAULT_NAMESPACE ? null : (
      <div className={className} style={{ cursor: 'default', background: 'none' }}>
        {label}
      </div>
    );
  }
  return (
    <>
      <button
        type="button"
        className={className}
        aria-label={`Namespace: ${current}`}
        aria-haspopup="dialog"
        onClick={() => setOpen(true)}
      >
        {label}
        <ChevronsUpDown size={14} aria-hidden />
      </button>
      {isOpen && <Chooser namespaces={namespaces} onClose={() => setOpen(false)} />}
    </>
  );
}
