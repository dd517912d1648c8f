import { Alert, Button, Group, Modal, Stack } from '@mantine/core';
import { notifications } from '@mantine/notifications';
import { useQueryClient } from '@tanstack/react-query';
import { TriangleAlert } from 'lucide-react';
import { useEffect, useRef, useState, type MouseEvent, type ReactNode, type SyntheticEvent } from 'react';

import { ApiError, isUnanswered } from '../api';
import classes from './Confirm.module.css';
import { useReturnedFocus } from './dialogs';
import { DiscardQuestion } from './DiscardQuestion';
import { useLeaveGuard } from './LeaveGuard';
import { ErrorState } from './States';
import type { Tone } from './Status';

export interface Attempt {
  /** The same for every press in one opened dialog. Pass it as `idempotencyKey`. */
  key: string;
  /** An earlier press got no answer, so it may have taken effect. */
  isRepeat: boolean;
}

/** Text alone has the tone `good`, which is only for what the server says happened. */
export type Notice = string | { message: string; tone: Tone };

interface Props<Result> {
  title: string;
  /** The confirming button's label. */
  verb: string;
  /** The dialog closes if this resolves, and shows the error if it rejects. It must be safe to repeat. */
  onConfirm: (attempt: Attempt) => Promise<Result>;
  onClose: () => void;
  /** A notice to show afterwards. */
  done?: string | ((result: Result) => Notice | undefined);
  /** There are edits that fired no input event. The dialog notices typing by itself. */
  isEdited?: boolean;
  danger?: boolean;
  disabled?: boolean;
  size?: string;
  children?: ReactNode;
}

// crypto.randomUUID exists only on HTTPS and localhost.
function firstAttempt(): Attempt {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return { key: Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(''), isRepeat: false };
}

function show(notice: Notice) {
  const { message, tone } = typeof notice === 'string' ? { message: notice, tone: 'good' } : notice;
  const autoClose = tone === 'good' ? 4000 : 15_000;
  notifications.show({ message, color: `var(--tone-${tone})`, role: 'status', autoClose, 'data-tone': tone });
}

/** A dialog that makes one change, open for as long as it is rendered. Every query is refetched after its action. */
export function Confirm<Result>(props: Props<Result>) {
  const { title, verb, onConfirm, onClose, done, isEdited, danger, disabled, size, children } = props;
  const queries = useQueryClient();
  const [attempt, setAttempt] = useState(firstAttempt);
  const [state, setState] = useState<{ isPending?: boolean; error?: Error }>({});
  const [hasTyped, setTyped] = useState(false);
  const [isAsking, setAsking] = useState(false);
  // State alone would let a second submit through before the next render.
  const isBusy = useRef(false);
  const wasClicked = useRef(false);
  const submitButton = useRef<HTMLButtonElement>(null);
  const failure = useRef<HTMLDivElement>(null);
  const hasEdits = hasTyped || Boolean(isEdited);

  useReturnedFocus();
  useLeaveGuard((navigation) => {
    // The action itself may navigate, and a list behind the dialog may correct its page number.
    const isCorrection =
      navigation?.historyAction === 'REPLACE' &&
      navigation.currentLocation.pathname === navigation.nextLocation.pathname;
    return hasEdits && !(navigation && isBusy.current) && !isCorrection;
  });
  useEffect(() => {
    if (!state.isPending) isBusy.current = false;
    if (!state.error) return;
    // The button lost the focus when it was disabled.
    if (document.activeElement === document.body) submitButton.current?.focus();
    failure.current?.scrollIntoView({ block: 'nearest' });
  }, [state]);

  async function submit(event: SyntheticEvent) {
    event.preventDefault();
    event.stopPropagation();
    if (disabled || isBusy.current) return;
    isBusy.current = true;
    setState({ isPending: true });
    try {
      const result = await onConfirm(attempt);
      const notice = typeof done === 'function' ? done(result) : done;
      if (notice) show(notice);
      onClose();
      setAttempt(firstAttempt());
      setTyped(false);
      setState({});
    } catch (caught) {
      const error = caught as Error;
      if (isUnanswered(error)) setAttempt({ ...attempt, isRepeat: true });
      setState({ error });
      if (!submitButton.current) {
        const doubt = isUnanswered(error) ? ' It may have taken effect.' : '';
        show({ message: `${title}: ${error.message}${doubt}`, tone: 'bad' });
      }
    }
    void queries.invalidateQueries();
  }

  function noteTyping(event: SyntheticEvent) {
    // A dialog that was opened from this one looks after its own text.
    event.stopPropagation();
    if (!(event.target as Element).closest('[type=checkbox], [type=radio], [type=search], .cm-panel')) setTyped(true);
  }

  // The rest of a double click that opened the dialog must not close it, or press whatever is now under the pointer.
  function ignoreOpeningClicks(event: MouseEvent) {
    if (event.detail === 1) wasClicked.current = true;
    if (event.detail < 2 || wasClicked.current) return;
    event.preventDefault();
    event.stopPropagation();
  }

  function close() {
    if (isBusy.current) return;
    if (hasEdits) setAsking(true);
    else onClose();
  }

  return (
    <>
      <Modal
        opened
        title={title}
        size={size}
        onClose={close}
        onClickCapture={ignoreOpeningClicks}
        returnFocus={false}
        classNames={{ content: classes.content }}
      >
        <form onSubmit={submit} onInput={noteTyping} onPaste={noteTyping}>
          <Stack fz="sm" className="wrap">
            {children}
            {state.error && (
              <div ref={failure}>
                <Failure error={state.error} verb={verb} isRepeat={attempt.isRepeat} />
              </div>
            )}
            <Group justify="flex-end" gap="xs" className={classes.buttons}>
              <Button variant="default" onClick={close} disabled={state.isPending}>
                Cancel
              </Button>
              <Button
                ref={submitButton}
                type="submit"
                color={danger ? 'red.9' : undefined}
                loading={state.isPending}
                disabled={disabled}
              >
                {verb}
              </Button>
            </Group>
          </Stack>
        </form>
      </Modal>
      {isAsking && (
        <DiscardQuestion
          title="Discard what you typed?"
          verb="Discard"
          onKeep={() => setAsking(false)}
          onDiscard={onClose}
        />
      )}
    </>
  );
}

function Failure({ error, verb, isRepeat }: { error: Error; verb: string; isRepeat: boolean }) {
  if (error instanceof ApiError && error.status === 401) {
    return (
      <Alert color="yellow" title="Your sign-in had expired" icon={<TriangleAlert size={18} />}>
        {isRepeat ? 'An earlier try may have taken effect.' : 'Nothing was changed.'} Press “{verb}” again.
      </Alert>
    );
  }
  if (!isUnanswered(error)) return <ErrorState error={error} />;
  return (
    <Alert color="yellow" title="This may have taken effect" icon={<TriangleAlert size={18} />}>
      {error.message} It is safe to press “{verb}” again.
    </Alert>
  );
}
