import { Page } from '../../components';
import { SaveWorkflow } from './SaveWorkflow';
import { SaveButton, UnsavedBadge } from '../../definitions/saving';
import { useDraft } from '../../definitions/useDraft';
import { WorkflowEditor } from './WorkflowEditor';

// It needs no worker, so that a first run completes.
const TEMPLATE = `{
  "name": "greeting",
  "description": "Greets someone by name.",
  "version": 1,
  "inputParameters": ["who"],
  "tasks": [
    {
      "name": "greet",
      "taskReferenceName": "greet",
      "type": "INLINE",
      "inputParameters": {
        "who": "\${workflow.input.who}",
        "expression": "'Hello, ' + $.who"
      }
    }
  ],
  "outputParameters": {
    "greeting": "\${greet.output.result}"
  }
}`;

export function NewWorkflow() {
  const draft = useDraft('workflow', 'new workflow', { text: TEMPLATE });
  return (
    <Page
      title="New workflow"
      beside={<UnsavedBadge draft={draft} />}
      description="Change this example, or paste a definition. To add a task, ask for suggestions inside “tasks”."
      actions={<SaveButton isNew draft={draft} dialog={(close) => <SaveWorkflow draft={draft} onClose={close} />} />}
    >
      <WorkflowEditor draft={draft} />
    </Page>
  );
}
