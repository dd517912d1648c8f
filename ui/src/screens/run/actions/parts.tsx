/** What the dialogs about a run share. */

import { Alert, Stack } from '@mantine/core';
import { TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';

import { readJsonObject } from '../../../api';
import { JsonInput } from '../../../components';
import type { Outline } from '../useOutline';

export interface DialogProps {
  outline: Outline;
  onClose: () => void;
}

export function Fields({ locked, children }: { locked: boolean; children: ReactNode }) {
  return (
    <fieldset disabled={locked} style={{ minWidth: 0, margin: 0, padding: 0, border: 0 }}>
      <Stack gap="sm">{children}</Stack>
    </fieldset>
  );
}

export function Warning({ title, children }: { title?: string; children: ReactNode }) {
  return (
    <Alert color="yellow" title={title} icon={<TriangleAlert size={18} />}>
      <p style={{ margin: 0 }}>{children}</p>
    </Alert>
  );
}

export function JsonField({
  label,
  text,
  onChange,
}: {
  label: string;
  text: string;
  onChange: (text: string) => void;
}) {
  return (
    <JsonInput
      label={label}
      description="A JSON object."
      placeholder="{}"
      data-autofocus
      value={text}
      error={readJsonObject(text).problem}
      onChange={onChange}
    />
  );
}
