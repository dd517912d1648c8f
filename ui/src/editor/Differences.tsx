import { MergeView, unifiedMergeView } from '@codemirror/merge';
import { EditorState, type Extension } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import { SimpleGrid, Text } from '@mantine/core';
import { useMediaQuery } from '@mantine/hooks';
import { useEffect, useRef } from 'react';

import { jsonAppearance } from './appearance';

interface Side {
  label: string;
  text: string;
}

const OPTIONS = { collapseUnchanged: { margin: 4 }, diffConfig: { scanLimit: 20_000, timeout: 1000 } };

const sideOf = (label: string, doc: string, more: Extension = []) => ({
  doc,
  extensions: [jsonAppearance(label), EditorState.readOnly.of(true), EditorView.editable.of(false), more],
});

/** A diff with unchanged lines collapsed: side by side, or in one column on a narrow screen. */
export function Differences({ before, after, maxHeight }: { before: Side; after: Side; maxHeight?: string }) {
  const parent = useRef<HTMLDivElement>(null);
  const isNarrow = useMediaQuery('(max-width: 640px)', false, { getInitialValueInEffect: false });
  useEffect(() => {
    const shared = { parent: parent.current ?? undefined };
    // Lines wrap on a narrow screen, where more context would push the next change out of view.
    const collapseUnchanged = { margin: 1, minSize: 2 };
    const unified = () =>
      unifiedMergeView({ ...OPTIONS, collapseUnchanged, original: before.text, mergeControls: false });
    const view = isNarrow
      ? new EditorView({ ...shared, ...sideOf(after.label, after.text, unified()) })
      : new MergeView({
          ...shared,
          ...OPTIONS,
          a: sideOf(before.label, before.text),
          b: sideOf(after.label, after.text),
        });
    return () => view.destroy();
  }, [before.label, before.text, after.label, after.text, isNarrow]);
  return (
    <div>
      <SimpleGrid cols={2} spacing={0} style={{ borderBottom: '1px solid var(--line)' }}>
        {[before, after].map(({ label }, index) => (
          <Text
            key={index}
            size="xs"
            fw={600}
            c={isNarrow ? `var(--tone-${index ? 'good' : 'bad'})` : 'dimmed'}
            px="sm"
            py={6}
          >
            {isNarrow && (index ? '+ ' : '− ')}
            {label}
          </Text>
        ))}
      </SimpleGrid>
      <div ref={parent} style={{ maxHeight, overflow: 'auto' }} />
    </div>
  );
}
