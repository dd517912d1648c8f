import { useSearchParams } from 'react-router';

type Key = 'tab' | 'task' | 'find' | 'status' | 'fork' | 'page';
export type View = Partial<Record<Key, string>>;

/** What the page shows is kept in its address, so that a link leads a colleague to the same task. */
export function useView() {
  const [params, setParams] = useSearchParams();
  const view: View = Object.fromEntries(params);
  const change = (changes: View) => {
    const kept = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
    setParams(kept, { replace: true, preventScrollReset: true });
  };
  return [view, change] as const;
}
