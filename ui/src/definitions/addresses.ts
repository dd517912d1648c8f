import { useLocation } from 'react-router';

export const taskDefLink = (name: string) => `/task-definitions/${encodeURIComponent(name)}`;

/** The router's own parameter would turn a name's literal "%2F" into a slash. */
export function useNameInAddress(): string {
  const segment = useLocation().pathname.split('/')[2] ?? '';
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
