import { useQuery } from '@tanstack/react-query';
import { Trash2 } from 'lucide-react';
import { useState } from 'react';

import { ActionButton, Loaded, Page, ToneBadge } from '../../components';
import { keptEdit } from '../../definitions/keptEdits';
import { SaveButton, UnsavedBadge } from '../../definitions/saving';
import { taskDefTextQuery } from '../../definitions/stored';
import { useDraft } from '../../definitions/useDraft';
import { useNameInUrl } from '../../definitions/useNameInUrl';
import { isRefusal, type Stored } from '../../definitions/useSave';
import { DeleteTaskDef } from './DeleteTaskDef';
import { SaveTaskDef } from './SaveTaskDef';
import { TaskDefEditor } from './TaskDefEditor';

const draftId = (name: string) => `task ${name}`;

export function TaskDefPage() {
  const name = useNameInUrl();
  return <Loader key={name} name={name} />;
}

function Loader({ name }: { name: string }) {
  const text = useQuery(taskDefTextQuery(name));
  // Edits from before a reload are shown even if the definition cannot be read.
  const [kept] = useState(() => keptEdit(draftId(name)));
  const stored = text.data ?? kept?.base;
  return stored ? (
    <TaskDef name={name} stored={stored} isDeleted={isRefusal(text.error, 404)} />
  ) : (
    <Page title={name}>
      <Loaded query={text}>{() => null}</Loaded>
    </Page>
  );
}

function TaskDef({ name, stored, isDeleted }: { name: string; stored: Stored; isDeleted: boolean }) {
  const draft = useDraft('task', draftId(name), stored);
  const [isDeleting, setDeleting] = useState(false);
  return (
    <Page
      title={name}
      beside={
        <>
          {isDeleted && (
            <ToneBadge tone="bad" Icon={Trash2}>
              Deleted
            </ToneBadge>
          )}
          <UnsavedBadge draft={draft} />
        </>
      }
      description="Task definition"
      actions={
        <>
          <ActionButton
            Icon={Trash2}
            needs="deploy"
            whyNot={isDeleted && 'It has been deleted.'}
            onClick={() => setDeleting(true)}
          >
            Delete
          </ActionButton>
          <SaveButton
            draft={draft}
            isNew={isDeleted}
            dialog={(close) => <SaveTaskDef draft={draft} edited={name} onClose={close} />}
          />
        </>
      }
    >
      <TaskDefEditor draft={draft} name={name} />
      {isDeleting && (
        <DeleteTaskDef name={name} stored={stored} hasEdits={draft.isEdited} onClose={() => setDeleting(false)} />
      )}
    </Page>
  );
}
