/** Trying a handler on a sample message. The server changes nothing for it. */

import { Code, Group, Modal, Paper, Stack, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { FlaskConical } from 'lucide-react';
import { useEffect, useRef, useState } from 'react';

import { api, readJsonObject, stringifyJson, type Schemas } from '../../api';
import { ActionButton, JsonInput, Loaded, RunLink, ToneBadge, useReturnedFocus } from '../../components';
import type { DialogProps } from './HandlerDialogs';
import { OUTCOMES, type Outcome } from './Outcome';

type Request = Schemas['HandlerTestRequest'];

const LABELS: Record<Outcome, string> = {
  APPLIED: 'Would be applied',
  KEPT: 'Would be kept',
  DUPLICATE: 'Would be a duplicate',
  SKIPPED: 'Would be skipped',
  DEAD_LETTER: 'Would fail',
};

/** Nothing has happened, so nothing is green. */
const Badge = ({ outcome }: { outcome: Outcome }) => (
  <ToneBadge Icon={OUTCOMES[outcome].Icon} tone={outcome === 'APPLIED' ? 'busy' : OUTCOMES[outcome].tone}>
    {LABELS[outcome]}
  </ToneBadge>
);

function indented(text: string) {
  const { value } = readJsonObject(text);
  return value ? stringifyJson(value, 2) : text;
}

function Result({ result }: { result: Schemas['HandlerTest'] }) {
  if (!result.actions.length) {
    return (
      <Group gap="xs">
        <Badge outcome={result.outcome} /> {result.detail}
      </Group>
    );
  }
  return result.actions.map((action, index) => (
    <Paper key={index} withBorder p="xs">
      <Stack gap={6}>
        <Group gap="xs">
          <Text inherit fw={600}>
            {index + 1}. {action.action.replaceAll('_', ' ')}
          </Text>
          <Badge outcome={action.outcome} />
          {action.workflowId && <RunLink id={action.workflowId} />}
        </Group>
        {action.detail}
        {action.resolved && (
          <Code block style={{ whiteSpace: 'pre-wrap' }}>
            {indented(action.resolved)}
          </Code>
        )}
      </Stack>
    </Paper>
  ));
}

// The sample outlasts its dialog, so that it can be tried again after an edit.
let lastSample = '{}';

export function TryOut({ subject, whyNot }: { subject: Omit<Request, 'body'>; whyNot?: string }) {
  const [body, setBody] = useState(lastSample);
  const [tried, setTried] = useState<string>();
  const request = stringifyJson({ ...subject, body });
  // A result is shown only beside the handler and the sample that it is for.
  const isCurrent = tried === request;
  const result = useQuery({
    queryKey: ['handler-test', request],
    queryFn: ({ signal }) => api.post('/api/podium/handlers/test', { rawBody: request, signal }),
    enabled: isCurrent,
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const button = useRef<HTMLDivElement>(null);
  // In a long form, the result would appear out of view.
  useEffect(() => {
    if (result.isFetched) button.current?.scrollIntoView({ block: 'center' });
  }, [result.isFetched]);
  return (
    <Stack gap="xs">
      <JsonInput
        label="Sample message"
        description="See what the handler would do with it. Nothing is started or changed."
        minRows={2}
        maxRows={10}
        value={body}
        onChange={(text) => setBody((lastSample = text))}
        data-autofocus
      />
      <Group ref={button}>
        <ActionButton
          Icon={FlaskConical}
          needs="validate"
          whyNot={whyNot}
          onClick={() => (isCurrent ? void result.refetch() : setTried(request))}
        >
          Try
        </ActionButton>
      </Group>
      <Stack component="section" aria-label="Result" aria-live="polite" gap="xs">
        {isCurrent && <Loaded query={result}>{(found) => <Result result={found} />}</Loaded>}
      </Stack>
    </Stack>
  );
}

export function TryHandler({ name, onClose }: DialogProps) {
  useReturnedFocus();
  return (
    <Modal opened title={`Try ${name}`} size="lg" onClose={onClose} returnFocus={false}>
      <Text component="div" fz="sm" className="wrap">
        <TryOut subject={{ name }} />
      </Text>
    </Modal>
  );
}
