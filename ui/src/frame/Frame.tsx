import { useDidUpdate } from '@mantine/hooks';
import { useRef } from 'react';
import { Navigate, Outlet, useLocation } from 'react-router';

import { useIsOnlyApprover } from '../api/roles';
import { LeaveGuard } from '../components/LeaveGuard';
import classes from './Frame.module.css';
import { AuthGate } from './AuthGate';
import { Sidebar } from './Sidebar';

function Screen() {
  const isOutsideInbox = useLocation().pathname !== '/inbox';
  return useIsOnlyApprover() && isOutsideInbox ? <Navigate to="/inbox" replace /> : <Outlet />;
}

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
          <Screen />
        </main>
      </div>
      <LeaveGuard />
    </AuthGate>
  );
}
