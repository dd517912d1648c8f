import { useSearchParams } from 'react-router';

type Key = 'tab' | 'task' | 'find' | 'status' | 'fork' | 'page' | 'loop' | 'items' | 'order';
export type View = Partial<Record<Key, string>>;

/** Stores the page's view in its URL, so that a shared link opens the same tab and task. */
export function useView() {
  const [params, setParams] = useSearchParams();
  const view: View = Object.fromEntries(params);
  const change = (changes: View) => {
    const entries = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
    setParams(entries, { replace: true, preventScrollReset: true });
  };
  return [view, change] as const;
}
