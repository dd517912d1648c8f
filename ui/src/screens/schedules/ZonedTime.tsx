import { Text, TextInput, type TextInputProps } from '@mantine/core';

import type { Schemas } from '../../api';
import { Time } from '../../components';
import { browserZone } from './zones';

export function ZonedTime({ time, zoneId }: Schemas['ZonedTime']) {
  return <Time value={time} zone={browserZone(zoneId)} absolute />;
}

export function NextTimes({ times }: { times: Schemas['ZonedTime'][] }) {
  return (
    <ul aria-label="Next times" style={{ margin: 0, padding: 0, listStyle: 'none' }}>
      {times.map((each, index) => (
        <li key={index}>
          <ZonedTime {...each} />
          <Text span inherit c="dimmed" ml="xs">
            <Time value={each.time} />
          </Text>
        </li>
      ))}
    </ul>
  );
}

interface InputProps extends Omit<TextInputProps, 'label' | 'onChange'> {
  label: string;
  zoneId: string;
  onChange: (local: string) => void;
}

export function ZonedTimeInput({ label, zoneId, onChange, ...input }: InputProps) {
  return (
    <TextInput
      type="datetime-local"
      step={1}
      max="9999-12-31T23:59:59"
      label={`${label} (${browserZone(zoneId)})`}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...input}
    />
  );
}
