import { Code, Text } from '@mantine/core';

import { api, ApiError } from '../../api';
import { Confirm, Loaded } from '../../components';
import { Usage, useIsUsageLoading } from '../../definitions/Usage';
import { useDelete, useItemToDelete } from '../../definitions/useDelete';
import { isRefusal } from '../../definitions/useSave';
import { KINDS, readValue, type Kind, type Value } from './values';

export function DeleteValue({ kind, value, onClose }: { kind: Kind; value: Value; onClose: () => void }) {
  const { noun, change } = KINDS[kind];
  const { name, variable } = value;
  const isUsageLoading = useIsUsageLoading({ kind, name });
  const item = {
    what: `the ${noun} ${name}`,
    read: () => readValue(kind, name).then((found) => (found.stored ? found : null)),
  };
  const stored = useItemToDelete(item);
  const deleting = useDelete({
    ...item,
    base: stored.data,
    hasHiddenFields: kind === 'secret',
    remove: (expects) =>
      api.delete(change, { path: { key: name }, expects }).catch((error: unknown) => {
        // A 409 means that the stored value is gone, and only the server's variable is left.
        throw isRefusal(error, 409) ? new ApiError(404, '') : error;
      }),
  });
  return (
    <Confirm
      title={`Delete ${name}?`}
      verb="Delete"
      danger
      size="lg"
      onConfirm={deleting.remove}
      done={(notice) => notice}
      disabled={!deleting.isReady || isUsageLoading}
      onClose={onClose}
    >
      <Loaded query={stored}>
        {(now) =>
          now?.text && (
            <Code block mah={160} tabIndex={0} style={{ whiteSpace: 'pre-wrap' }}>
              {now.text}
            </Code>
          )
        }
      </Loaded>
      <Text inherit>
        {variable
          ? `The server’s variable ${variable} will apply in its place.`
          : `A task that needs this ${noun} will fail, also in a run that is already open.`}{' '}
        This cannot be undone.
      </Text>
      <Usage kind={kind} name={name} />
    </Confirm>
  );
}
