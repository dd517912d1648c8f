import { useState } from 'react';

import { DefinitionGraph } from '../graph/DefinitionGraph';
import type { Draft } from './useDraft';
import { Workbench } from './Workbench';

/** A workflow's text beside its graph. Choosing a task there moves the cursor to it. */
export function WorkflowBench({ draft }: { draft: Draft }) {
  const [selected, setSelected] = useState<string>();
  return (
    <Workbench
      draft={draft}
      beside={(definition, reveal) => (
        <DefinitionGraph
          definition={definition}
          selected={selected}
          onSelect={(ref, path) => {
            setSelected(ref);
            reveal(ref ? [...path, 'taskReferenceName'] : path);
          }}
        />
      )}
    />
  );
}
