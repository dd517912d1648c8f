import { Anchor, NativeSelect, Text, Textarea, TextInput } from '@mantine/core';

import { parseText } from '../editor/text';
import type { Control, Entry } from './entries';
import type { Field } from './fields';

const TYPE_NAMES = new Map([
  ['string', 'text'],
  ['number', 'a number'],
  ['array', 'a list'],
  ['object', 'an object'],
  ['boolean', 'true or false'],
]);

const nameOf = (type = '') => TYPE_NAMES.get(type) ?? type;

/** A date picker shows any other text as empty, which would hide what is sent. */
const suitsDatePicker = (text: string) => !text || new Date(text).toJSON()?.slice(0, 10) === text;

interface Props {
  field: Field;
  control: Control;
  error?: string;
  onChange: (entry: Entry) => void;
}

export function FieldInput({ field, control, error, onChange }: Props) {
  const { entry } = field;
  const fallback = field.fallback && `By default ${field.fallback}`;
  const shared = {
    label: field.label,
    labelProps: { className: 'wrap' },
    description: field.description,
    required: field.required,
    error,
    value: entry.text ?? '',
    onChange: ({ target: { value } }: { target: { value: string } }) =>
      onChange({ ...entry, text: value, readAs: value ? entry.readAs : undefined }),
  };
  if (field.isFixed) {
    const chosen = control.choices?.find(({ json }) => json === entry.text)?.label;
    return <TextInput {...shared} required={false} readOnly variant="filled" value={chosen ?? shared.value} />;
  }
  if (control.choices) {
    const choices = control.choices.map(({ json, label }) => ({ value: json, label }));
    const none = { value: '', label: fallback ?? (field.required ? 'Choose…' : 'Not given') };
    return <NativeSelect {...shared} data={[none, ...choices]} />;
  }
  const typing = { ...shared, placeholder: fallback, autoComplete: 'off', spellCheck: false };
  if (control.kind === 'json') {
    const example = control.types.includes('array') ? 'A list in JSON, such as [1, 2]' : 'JSON, such as {"key": 1}';
    return (
      <Textarea
        {...typing}
        placeholder={fallback ?? example}
        autosize
        minRows={2}
        maxRows={8}
        classNames={{ input: 'mono' }}
      />
    );
  }
  if (control.kind === 'text' && field.format === 'date' && !fallback && suitsDatePicker(shared.value)) {
    return <TextInput {...shared} type="date" max="9999-12-31" />;
  }
  if (control.kind === 'text' && field.isLong)
    return <Textarea {...typing} spellCheck autosize minRows={2} maxRows={8} />;
  return (
    <div>
      <TextInput {...typing} placeholder={fallback ?? (control.kind === 'number' ? 'A number' : undefined)} />
      {control.kind === 'any' && <TypeChoice field={field} onChange={onChange} />}
    </div>
  );
}

/** Where the text of a field with no type can be read in two ways, says which applies and offers the other. */
function TypeChoice({ field: { entry, type, problem, label }, onChange }: Pick<Props, 'field' | 'onChange'>) {
  const { tree, syntaxError } = parseText(entry.text ?? '');
  const isText = type === 'string' && entry.readAs !== 'json';
  if (!entry.text || (isText && (syntaxError || tree?.type === 'string'))) return null;
  const other = isText ? nameOf(tree?.type) : 'text';
  return (
    <Text size="xs" mt={4} c={isText ? 'dimmed' : 'var(--tone-warn)'} role="status">
      {!problem && `This is sent as ${nameOf(type)}${isText ? '' : ', not as text'}. `}
      <Anchor
        component="button"
        type="button"
        aria-description={label}
        onClick={() => onChange({ ...entry, readAs: isText ? 'json' : 'text' })}
      >
        Send it as {other}
      </Anchor>
    </Text>
  );
}
