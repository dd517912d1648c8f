import { useDidUpdate } from '@mantine/hooks';
import { useRef } from 'react';
import { Outlet, useLocation } from 'react-router';

import { LeaveGuard } from '../components/LeaveGuard';
import classes from './Frame.module.css';
import { AuthGate } from './AuthGate';
import { Sidebar } from './Sidebar';

export function Frame() {
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  // Move the focus and the scroll position to the top of a new screen, as a page load would.
  useDidUpdate(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [pathname]);

  return (
    <AuthGate>
      <div className={classes.frame}>
        {/* A link to an anchor would change the route. */}
        <button type="button" className={classes.skip} onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <Sidebar />
        <main ref={main} tabIndex={-1} className={classes.main}>
          <Outlet />
        </main>
      </div>
      <LeaveGuard />
    </AuthGate>
  );
}
