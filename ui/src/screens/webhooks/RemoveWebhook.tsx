import { Text } from '@mantine/core';

import { api, parseJson } from '../../api';
import { Confirm, Loaded } from '../../components';
import { Usage, useIsUsageLoading } from '../../definitions/Usage';
import { useDelete, useItemToDelete } from '../../definitions/useDelete';
import { readWebhook, type Webhook } from './webhooks';

function effect({ url }: Webhook) {
  return url
    ? `Nothing more is sent to ${url}. EVENT tasks that send to it fail, and its status notifications become dead letters.`
    : 'New calls get a 404. Calls that are already stored still go to their handlers.';
}

export function RemoveWebhook({ name, onClose }: { name: string; onClose: () => void }) {
  const isUsageLoading = useIsUsageLoading({ kind: 'webhook', name });
  const item = { what: `the webhook ${name}`, read: () => readWebhook(name) };
  const stored = useItemToDelete(item);
  const deleting = useDelete({
    ...item,
    base: stored.data,
    verb: 'Remove',
    hasHiddenFields: true,
    remove: (expects) => api.delete('/api/podium/webhooks/{name}', { path: { name }, expects }),
  });
  return (
    <Confirm
      title={`Remove ${name}?`}
      verb="Remove"
      danger
      onClose={onClose}
      onConfirm={deleting.remove}
      done={(notice) => notice}
      disabled={!deleting.isReady || isUsageLoading}
    >
      <Loaded query={stored}>
        {(found) => (
          <Text inherit>
            {found
              ? `${effect(parseJson(found.text) as Webhook)} Its secret is deleted permanently.`
              : 'This webhook has been removed.'}
          </Text>
        )}
      </Loaded>
      <Usage kind="webhook" name={name} />
    </Confirm>
  );
}
