import { TagsInput, type TagsInputProps } from '@mantine/core';
import { useState } from 'react';

import { api, type Schemas } from '../../api';
import { Confirm } from '../../components';
import { useSave } from '../../definitions/useSave';

type Key = Schemas['KeyView'];

export function GroupsInput({ suggestions, ...input }: TagsInputProps & { suggestions: string[] }) {
  const [search, setSearch] = useState('');
  return (
    <TagsInput
      label="Groups"
      description="HUMAN tasks can be assigned to a group. Press Enter after each name."
      // The list would cover the dialog's buttons if it opened before anything is typed.
      data={search ? suggestions : []}
      onSearchChange={setSearch}
      limit={8}
      // Groups that differ only in case are different groups.
      isDuplicate={(group, groups) => groups.includes(group)}
      {...input}
    />
  );
}

const storedOf = ({ groups = [], etag }: Key) => ({ text: groups.join('\n'), etag });

export function EditGroups({ of, suggestions, onClose }: { of: Key; suggestions: string[]; onClose: () => void }) {
  const [groups, setGroups] = useState(of.groups ?? []);
  const text = groups.join('\n');
  const saving = useSave({
    noun: 'key',
    base: storedOf(of),
    text,
    read: async () =>
      (await api.get('/api/podium/keys')).filter((key) => key.keyId === of.keyId).map(storedOf)[0] ?? null,
    write: (expects) =>
      api.put('/api/podium/keys/{key_id}/groups', { path: { key_id: of.keyId }, body: { groups }, expects }),
  });
  return (
    <Confirm
      title={`Groups of ${of.name}`}
      verb={saving.conflict ? 'Overwrite' : 'Save'}
      size="lg"
      isEdited={text !== storedOf(of).text}
      onConfirm={saving.save}
      done={(key) =>
        key?.revokeTime
          ? { message: `Saved the groups, but someone has revoked the key ${of.name}.`, tone: 'warn' }
          : `Saved the groups of ${of.name}.`
      }
      onClose={onClose}
    >
      <GroupsInput data-autofocus value={groups} onChange={setGroups} suggestions={suggestions} />
      {saving.conflict}
    </Confirm>
  );
}
