import { Box, Group, Paper, SegmentedControl, Stack, Text } from '@mantine/core';
import { lazy, Suspense, useMemo, type ReactNode } from 'react';

import { Loading } from '../components';
import { parseText, rangeAt, type Problem } from '../editor/text';
import { FieldList } from './FieldList';
import { fieldAt, type Field } from './fields';
import type { FormState } from './useSchemaForm';
import { describePath } from './wording';

const JsonEditor = lazy(async () => ({ default: (await import('../editor/JsonEditor')).JsonEditor }));

const MAX_LISTED = 10;

const located = (path: string[], message: string) => (path.length ? `${describePath(path)}: ${message}` : message);

interface Props {
  form: FormState;
  /** What the value is, such as "Input". */
  label: string;
  /** Shown beside the choice between the form and JSON. */
  heading?: ReactNode;
  /** Shown under the fields. */
  footnote?: ReactNode;
}

/** A form drawn from a JSON Schema, with a view of the same value as JSON. Put it inside a `<Confirm>`. */
export function SchemaForm({ form, label, heading, footnote }: Props) {
  const { root, text, violations } = form;

  function errorOf(field: Field) {
    const found = violations.find(({ path }) => fieldAt(root, path) === field);
    return field.problem ?? (found && located(found.path.slice(field.path.length), found.message));
  }

  return (
    <Stack gap="sm" onInvalid={form.markMissing}>
      <Group justify="space-between" gap="xs">
        <div>{heading}</div>
        <SegmentedControl
          aria-label={`Enter the ${label.toLowerCase()} as`}
          size="xs"
          data={['Form', 'JSON']}
          value={text === undefined ? 'Form' : 'JSON'}
          readOnly={form.isUnreadable}
          title={form.isUnreadable ? `Fix the ${label.toLowerCase()} first.` : undefined}
          onChange={form.showAs}
        />
      </Group>
      {text === undefined ? (
        <>
          <FieldList field={root} onChange={form.setEntry} errorOf={errorOf} />
          {footnote && (
            <Text size="xs" c="dimmed">
              {footnote}
            </Text>
          )}
        </>
      ) : (
        <JsonField form={form} text={text} label={`${label} as JSON`} />
      )}
    </Stack>
  );
}

function JsonField({ form, text, label }: { form: FormState; text: string; label: string }) {
  const { violations, syntaxProblem } = form;
  const problems = useMemo((): Problem[] => {
    const parsed = parseText(text);
    if (parsed.syntaxError) return text.trim() ? [parsed.syntaxError] : [];
    return violations.slice(0, MAX_LISTED).map(({ path, message, isMissing }) => {
      let holder = parsed.value;
      const keys = (isMissing ? path.slice(0, -1) : path).map((key) => {
        const step = Array.isArray(holder) ? Number(key) : key;
        holder = (holder as Record<string, unknown> | undefined)?.[key];
        return step;
      });
      return { ...rangeAt(parsed, keys), severity: 'error', cause: located(path, message) };
    });
  }, [text, violations]);
  const lines = syntaxProblem ? [syntaxProblem] : violations.map(({ path, message }) => located(path, message));
  return (
    <Box>
      <Paper withBorder h={220} style={{ overflow: 'hidden' }}>
        <Suspense fallback={<Loading />}>
          <JsonEditor label={label} value={text} onChange={form.setText} problems={problems} />
        </Suspense>
      </Paper>
      <Box fz="xs" c="var(--tone-bad)" mt={4} role="status" className="wrap">
        {lines.slice(0, MAX_LISTED).map((line, index) => (
          <div key={index}>{line}</div>
        ))}
        {lines.length > MAX_LISTED && `And ${lines.length - MAX_LISTED} more.`}
      </Box>
    </Box>
  );
}
