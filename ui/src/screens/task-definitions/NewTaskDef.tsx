import { Page } from '../../components';
import { SaveTaskDef } from './SaveTaskDef';
import { SaveButton, UnsavedBadge } from '../../definitions/saving';
import { TaskDefEditor } from './TaskDefEditor';
import { useDraft } from '../../definitions/useDraft';

const TEMPLATE = `{
  "name": "send_email",
  "description": "Sends one email.",
  "retryCount": 3,
  "retryLogic": "EXPONENTIAL_BACKOFF",
  "retryDelaySeconds": 10,
  "responseTimeoutSeconds": 60
}`;

export function NewTaskDef() {
  const draft = useDraft('task', 'new task', { text: TEMPLATE });
  return (
    <Page
      title="New task definition"
      beside={<UnsavedBadge draft={draft} />}
      description="It sets the retries, timeouts and limits of every task that has its name."
      actions={<SaveButton isNew draft={draft} dialog={(close) => <SaveTaskDef draft={draft} onClose={close} />} />}
    >
      <TaskDefEditor draft={draft} />
    </Page>
  );
}
