import { Text } from '@mantine/core';
import { useContext } from 'react';

import { api, currentNamespace, DEFAULT_NAMESPACE, type Schemas } from '../../api';
import { SignedInKey } from '../../api/roles';
import { Confirm, Time } from '../../components';
import { Warning } from '../../definitions/useSave';

interface Props {
  keyId: string;
  /** Every key. A revoked one stays in the list. */
  keys: Schemas['KeyView'][];
  onClose: () => void;
}

export function RevokeKey({ keyId, keys, onClose }: Props) {
  const isOwn = useContext(SignedInKey)?.keyId === keyId;
  const key = keys.find((each) => each.keyId === keyId);
  if (!key) return null;
  const others = keys.filter((each) => each !== key && !each.revokeTime);
  const emptied = key.groups?.filter((group) => !others.some((each) => each.groups?.includes(group))) ?? [];
  return (
    <Confirm
      title={`Revoke the key ${key.name}?`}
      verb="Revoke"
      danger
      onConfirm={() => api.delete('/api/podium/keys/{key_id}', { path: { key_id: keyId } })}
      done={`The key ${key.name} is revoked.`}
      onClose={onClose}
    >
      <Text inherit>
        Everyone who uses the {key.role} key {keyId} loses access within five seconds. This cannot be undone.
      </Text>
      {isOwn && <Warning>You are signed in with this key. Revoking it signs you out.</Warning>}
      {/* Another namespace lists only its own keys, and the server's admins can replace those. */}
      {currentNamespace() === DEFAULT_NAMESPACE && !others.some((each) => each.role === 'admin') && (
        <Warning>
          It is the last admin key. Only “podium keys create”, run against the database, can make another.
        </Warning>
      )}
      {emptied.length > 0 && <Warning>{`No other key is in these groups: ${emptied.join(', ')}.`}</Warning>}
      {key.revokeTime && (
        <Text inherit fw={600}>
          It has been revoked (<Time value={key.revokeTime} />
          ).
        </Text>
      )}
    </Confirm>
  );
}
