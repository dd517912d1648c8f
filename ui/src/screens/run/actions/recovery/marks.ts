import type { Schemas } from '../../../../api';
import type { MarkOf } from '../../../../graph/nodes';

export type RecoveryPreview = Schemas['RecoveryPreview'];

/** What the preview says of each task of one run. A task that it does not list gets no mark. */
export function marksIn(preview: RecoveryPreview, runId: string): MarkOf {
  const names = (tasks: Schemas['RunTask'][] = []) =>
    new Set(tasks.filter((each) => each.workflowId === runId).map((each) => each.referenceTaskName));
  const [willRun, kept, discarded] = [names(preview.willRun), names(preview.kept), names(preview.discarded)];
  const loops = names(preview.loops);
  const reopens = new Set(preview.reopens);
  return (name, row) => {
    if (reopens.has(row?.subWorkflowId ?? '') || loops.has(name)) return { label: 'Resumes', tone: 'busy' };
    if (willRun.has(name)) return { label: 'Will run', tone: 'busy' };
    if (discarded.has(name)) return { label: 'Discarded', tone: 'warn' };
    return kept.has(name) ? { label: 'Kept', tone: 'good' } : undefined;
  };
}
