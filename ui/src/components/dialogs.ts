/** The keyboard's behaviour in dialogs and drawers. */

import { useEffect, useState } from 'react';

/** A focused element whose open list or popover closes on Escape. */
const HAS_POPUP = '[data-mantine-stop-propagation], [aria-haspopup][aria-expanded=true], .mantine-Popover-dropdown';

function topDialog() {
  const level = (dialog: Element) => Number(getComputedStyle(dialog).getPropertyValue('--mb-z-index'));
  return [...document.querySelectorAll('[aria-modal=true]')].sort((a, b) => level(a) - level(b)).at(-1);
}

/** Makes Escape press the topmost dialog's close button, if it has one and nothing inside it has used the key. */
export function closeTopDialogOnEscape() {
  let dialog: Element | undefined;
  // Look before the page's own handlers have closed anything, and act after they have had the key.
  addEventListener(
    'keydown',
    ({ key, target, isComposing, repeat }) => {
      const isTaken = isComposing || repeat || (target instanceof Element && target.closest(HAS_POPUP));
      dialog = key === 'Escape' && !isTaken ? topDialog() : undefined;
    },
    { capture: true },
  );
  addEventListener('keydown', (event) => {
    if (event.defaultPrevented) return;
    dialog?.querySelector<HTMLElement>('.mantine-Modal-close, .mantine-Drawer-close')?.click();
  });
}

/** Mantine returns the focus only from a dialog that stays mounted after it closes. */
export function useReturnedFocus() {
  const [opener] = useState(document.activeElement);
  useEffect(() => () => void (opener instanceof HTMLElement && opener.focus()), [opener]);
}
