import { Button, Tooltip, type ButtonProps } from '@mantine/core';
import type { LucideIcon } from 'lucide-react';

import { useRefusal, type Permission } from '../api';

interface Props extends Omit<ButtonProps, 'disabled'> {
  onClick: () => void;
  Icon?: LucideIcon;
  needs?: Permission;
  /** Disables the button, with this as the explanation. */
  whyNot?: string | false | null;
  'aria-label'?: string;
}

/** A disabled button stays focusable, so that keyboard users can read its explanation. */
export function ActionButton({ onClick, Icon, needs, whyNot, ...button }: Props) {
  const reason = useRefusal(needs) ?? (whyNot || undefined);
  return (
    <Tooltip label={reason} opened={reason ? undefined : false}>
      <Button
        variant="default"
        size="xs"
        px={10}
        styles={{ section: { marginRight: 6 } }}
        leftSection={Icon && <Icon size={14} aria-hidden />}
        data-disabled={reason ? true : undefined}
        aria-disabled={reason ? true : undefined}
        aria-description={reason}
        onClick={reason ? undefined : onClick}
        {...button}
      />
    </Tooltip>
  );
}
