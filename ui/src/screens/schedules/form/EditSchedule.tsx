import { Paper, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { api, ApiError } from '../../../api';
import { Confirm, Loaded, type Attempt, type Notice } from '../../../components';
import { Changes, isStored, useSave, type Stored } from '../../../definitions/useSave';
import { Differences } from '../../../editor/Differences';
import type { DialogProps } from '../actions/useCurrent';
import { readHealth } from '../health';
import { editableText, fieldsOf, problemsOf, textOf, type Edits } from './fields';
import { ScheduleFields } from './ScheduleFields';

const BLANK = '{}';

async function read(name: string): Promise<Stored> {
  const { text, etag } = await api.getTagged('/api/podium/schedules/{name}/definition', { path: { name } });
  return { text: editableText(text), etag };
}

/** A save also succeeds for a schedule that cannot start anything. */
async function savedNotice(name: string): Promise<Notice> {
  const health = await readHealth(name).catch(() => null);
  const problem =
    (health?.workflowRegistered === false && 'its workflow is not registered') ||
    (health?.state === 'ENDED' && 'it has no time left') ||
    (health?.state === 'ALL_PAUSED' && 'all firing is paused');
  return problem ? { message: `Saved ${name}, but ${problem}.`, tone: 'warn' } : `Saved ${name}.`;
}

/** Keeps the edits apart from the stored text. After someone else's save, they apply to that person's version. */
function useForm(base: Stored | null | undefined) {
  const [edits, setEdits] = useState<Edits>({});
  const [baseText, setBaseText] = useState(BLANK);
  const [fields, text] = [fieldsOf(baseText, edits), textOf(baseText, edits)];
  const name = fields.name.trim();
  const saving = useSave({
    noun: 'schedule',
    base,
    text,
    read: () => read(name),
    write: (expects) => api.post('/api/scheduler/schedules', { rawBody: text, expects }),
    holds: async () => {
      const isSame = await isStored('schedule', name, text);
      if (isSame || base !== null) return isSame;
      throw new ApiError(400, `There is already a schedule named ${name}. Choose another name, or edit that one.`);
    },
  });
  if (saving.seen && saving.seen.text !== baseText) setBaseText(saving.seen.text);
  return {
    saving,
    text,
    fields: { fields, text, onEdit: (changed: Edits) => setEdits((earlier) => ({ ...earlier, ...changed })) },
    dialog: {
      verb: 'Save',
      size: 'xl',
      isEdited: Object.keys(edits).length > 0,
      disabled: !saving.isReady || Object.values(problemsOf(fields)).some(Boolean),
      onConfirm: (attempt: Attempt) => saving.save(attempt).then(() => savedNotice(name)),
      done: (notice: Notice) => notice,
    },
  };
}

export function NewSchedule({ onClose }: { onClose: () => void }) {
  const form = useForm(null);
  return (
    <Confirm title="New schedule" {...form.dialog} onClose={onClose}>
      <ScheduleFields isNew {...form.fields} />
    </Confirm>
  );
}

export function EditSchedule({ schedule: { name, state }, onClose }: DialogProps) {
  const opened = useQuery({
    queryKey: ['schedules', 'editing', name],
    queryFn: () => read(name),
    // It is read once, so that it stays what the edits began from.
    enabled: (query) => !query.state.data,
    gcTime: 0,
  });
  const { saving, text, ...form } = useForm(opened.data);
  const theirs = saving.conflict && saving.seen;
  return (
    <Confirm title={`Edit ${name}`} {...form.dialog} onClose={onClose}>
      <Loaded query={opened}>
        {(began) => (
          <>
            <ScheduleFields isNew={false} {...form.fields} />
            {(state === 'ALL_PAUSED' || state === 'OVERDUE') && (
              <Text inherit>Saving drops any times that the schedule has missed. You can backfill them.</Text>
            )}
            {theirs ? (
              <>
                <Text inherit>
                  The fields that you did not edit now have the other person's values. The first diff is their change,
                  and the second is what saving would change.
                </Text>
                <TheirChange before={began.text} after={theirs.text} />
                <Changes label="As saved now" stored={theirs.text} text={text} />
              </>
            ) : (
              saving.conflict
            )}
          </>
        )}
      </Loaded>
    </Confirm>
  );
}

function TheirChange({ before, after }: { before: string; after: string }) {
  return (
    <Paper withBorder style={{ overflow: 'hidden' }}>
      <Differences
        before={{ label: 'When you began', text: before }}
        after={{ label: 'Their version', text: after }}
        maxHeight="30dvh"
      />
    </Paper>
  );
}
