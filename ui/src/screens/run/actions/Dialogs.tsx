import { createContext, useCallback, useContext, useState, type ReactNode } from 'react';

import type { Outline } from '../useOutline';
import type { DialogProps } from './parts';

type Render = (props: DialogProps) => ReactNode;

const OpenDialog = createContext<(render: Render) => void>(() => undefined);

export const useOpenDialog = () => useContext(OpenDialog);

/** Holds the open dialog above the page, so that it stays when its button, its task or the run goes away. */
export function Dialogs({ outline, children }: { outline?: Outline; children: ReactNode }) {
  const [dialog, setDialog] = useState<{ render: Render }>();
  const open = useCallback((render: Render) => setDialog({ render }), []);
  return (
    <OpenDialog value={open}>
      {children}
      {outline && dialog?.render({ outline, onClose: () => setDialog(undefined) })}
    </OpenDialog>
  );
}
