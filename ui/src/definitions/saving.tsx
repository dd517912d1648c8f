/** The components shared by saving a workflow and saving a task definition. */

import { useHotkeys } from '@mantine/hooks';
import { Pencil, Save } from 'lucide-react';
import { useState, type ReactNode } from 'react';

import { useRefusal } from '../api';
import { ActionButton, ToneBadge } from '../components';
import { countProblems } from './Problems';
import type { Draft } from './useDraft';
import { Warning, type Stored } from './useSave';

interface Props {
  draft: Draft;
  isNew?: boolean;
  dialog: (close: () => void) => ReactNode;
}

export function SaveButton({ draft, isNew, dialog }: Props) {
  const [isOpen, setOpen] = useState(false);
  const whyNot = useRefusal('deploy') ?? (isNew || draft.isEdited ? draft.whyNotSave : 'Nothing has been edited.');
  useHotkeys([['mod+S', () => whyNot || setOpen(true)]], [], true);
  return (
    <>
      <ActionButton Icon={Save} variant={whyNot ? 'default' : 'filled'} whyNot={whyNot} onClick={() => setOpen(true)}>
        Save
      </ActionButton>
      {isOpen && dialog(() => setOpen(false))}
    </>
  );
}

export function UnsavedBadge({ draft }: { draft: Draft }) {
  return (
    draft.isEdited && (
      <ToneBadge tone="warn" Icon={Pencil}>
        Unsaved edits
      </ToneBadge>
    )
  );
}

/** `replaced` is what the server now has of the definition that the draft began from. */
export function SaveWarnings({ draft, replaced }: { draft: Draft; replaced?: Stored | null }) {
  return (
    <>
      {replaced && replaced.text !== draft.base.text && (
        <Warning>
          Someone else has saved this definition since you began editing. Their changes are not in your text.
        </Warning>
      )}
      {draft.problems?.length ? (
        <Warning>{`The check found ${countProblems(draft.problems)}, listed under the editor.`}</Warning>
      ) : null}
    </>
  );
}
