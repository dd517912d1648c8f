import { Group, Kbd, Text } from '@mantine/core';
import { useViewportSize } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { AlignLeft, Undo2 } from 'lucide-react';
import type { JSONPath } from 'jsonc-parser';
import { useLayoutEffect, useRef, useState, type ReactNode } from 'react';

import { ActionButton, Confirm, Copy } from '../components';
import { JsonEditor, type EditorHandle } from '../editor/JsonEditor';
import { formatJson, rangeAt } from '../editor/text';
import { Problems } from './Problems';
import { schemaQuery, taskDefsQuery, workflowNamesQuery } from './queries';
import type { Draft } from './useDraft';
import classes from './DefinitionEditor.module.css';

interface Props {
  draft: Draft;
  /** Renders the panel beside the text, from the last value that was valid JSON. */
  beside: (value: unknown, reveal: (path: JSONPath) => void) => ReactNode;
}

/** The JSON editor with its problems and a side panel. It fills the rest of the window. */
export function DefinitionEditor({ draft, beside }: Props) {
  const { kind, parsed, debounced } = draft;
  const editor = useRef<EditorHandle>(null);
  const container = useRef<HTMLDivElement>(null);
  const [isDiscarding, setDiscarding] = useState(false);
  const [readable, setReadable] = useState(parsed);
  if (!debounced.syntaxError && debounced !== readable) setReadable(debounced);

  const { data: schema } = useQuery(schemaQuery(kind));
  const { data: workflows = [] } = useQuery({ ...workflowNamesQuery, enabled: kind === 'workflow' });
  const { data: taskDefs = [] } = useQuery({ ...taskDefsQuery, enabled: kind === 'workflow' });

  // What is above the editor wraps differently when the window is resized.
  useViewportSize();
  useLayoutEffect(() => {
    const top = container.current?.getBoundingClientRect().top;
    if (top) container.current?.style.setProperty('--above', `${top + scrollY}px`);
  });

  return (
    <div ref={container} className={classes.container}>
      <div className={classes.source}>
        <Group className={classes.bar} justify="space-between" gap="xs" wrap="nowrap">
          <Text size="xs" c="dimmed" className="clip" visibleFrom="xs">
            <Kbd size="xs">Ctrl</Kbd> <Kbd size="xs">Space</Kbd> suggests. Point at a field for help.
          </Text>
          <Group gap={2} wrap="nowrap" flex="none" ml="auto">
            <ActionButton
              variant="subtle"
              color="gray"
              size="compact-xs"
              Icon={AlignLeft}
              whyNot={parsed.syntaxError && 'The text is not valid JSON yet.'}
              onClick={() => parsed.tree && draft.setText(formatJson(parsed.text, parsed.tree))}
            >
              Format
            </ActionButton>
            {draft.isEdited && (
              <ActionButton
                variant="subtle"
                color="gray"
                size="compact-xs"
                Icon={Undo2}
                onClick={() => setDiscarding(true)}
              >
                Discard edits
              </ActionButton>
            )}
            <Copy text={parsed.text} what="the definition" />
          </Group>
        </Group>
        <JsonEditor
          ref={editor}
          label="Definition as JSON"
          value={parsed.text}
          onChange={draft.setText}
          problems={draft.problems}
          help={schema && { schema, registry: { workflows, taskDefs } }}
        />
        <Problems draft={draft} onSelect={(problem) => editor.current?.reveal(problem)} />
      </div>
      <div className={classes.beside}>
        {beside(readable.value, (path) => editor.current?.reveal(rangeAt(parsed, path)))}
      </div>
      {isDiscarding && (
        <Confirm
          title="Discard your edits?"
          verb="Discard"
          danger
          onConfirm={async () => draft.discard()}
          onClose={() => setDiscarding(false)}
        >
          The text goes back to how it was before your edits.
        </Confirm>
      )}
    </div>
  );
}
