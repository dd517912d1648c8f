import { Textarea, type TextareaProps } from '@mantine/core';

type Props = Omit<TextareaProps, 'value' | 'onChange'> & { value: string; onChange: (text: string) => void };

/** A plain field for a small payload. */
export function JsonInput({ onChange, ...field }: Props) {
  return (
    <Textarea
      autosize
      minRows={4}
      maxRows={16}
      spellCheck={false}
      styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)', fontSize: 12 } }}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...field}
    />
  );
}
