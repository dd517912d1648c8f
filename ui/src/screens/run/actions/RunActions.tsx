import { Ban, Pause, Play, RotateCcw, RotateCw } from 'lucide-react';

import { ActionButton } from '../../../components';
import type { Outline } from '../useOutline';
import { useOpenDialog } from './Dialogs';
import { PauseDialog, ResumeDialog } from './PauseDialog';
import { RestartDialog, RetryDialog } from './recovery/dialogs';
import { whyNotPause, whyNotRestart, whyNotRetry, whyNotTerminate } from './refusals';
import { TerminateDialog, useTree } from './TerminateDialog';

export function RunActions({ outline }: { outline: Outline }) {
  const open = useOpenDialog();
  const { run } = outline;
  const [isPaused, noTermination] = [run.status === 'PAUSED', whyNotTerminate(run)];
  // The runs that an ended run led to may still be open.
  const tree = useTree(run, !!noTermination);
  return (
    <>
      <ActionButton
        Icon={isPaused ? Play : Pause}
        variant={isPaused ? 'filled' : 'default'}
        needs="operate"
        whyNot={whyNotPause(run)}
        onClick={() => open((props) => (isPaused ? <ResumeDialog {...props} /> : <PauseDialog {...props} />))}
      >
        {isPaused ? 'Resume' : 'Pause'}
      </ActionButton>
      <ActionButton
        Icon={RotateCw}
        variant={run.retryable ? 'filled' : 'default'}
        needs="operate"
        whyNot={whyNotRetry(run)}
        onClick={() => open((props) => <RetryDialog {...props} />)}
      >
        Retry
      </ActionButton>
      <ActionButton
        Icon={RotateCcw}
        needs="operate"
        whyNot={whyNotRestart(outline)}
        onClick={() => open((props) => <RestartDialog {...props} />)}
      >
        Restart
      </ActionButton>
      <ActionButton
        Icon={Ban}
        needs="operate"
        whyNot={!tree.data?.openRuns && noTermination}
        onClick={() => open((props) => <TerminateDialog {...props} />)}
      >
        Terminate
      </ActionButton>
    </>
  );
}
