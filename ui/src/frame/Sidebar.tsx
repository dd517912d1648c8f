import { Drawer, useComputedColorScheme, useMantineColorScheme } from '@mantine/core';
import { useHotkeys, useMediaQuery, useOs } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { LogOut, Menu as MenuIcon, Moon, Search, Sun } from 'lucide-react';
import { useContext, useState } from 'react';
import { Link, NavLink } from 'react-router';

import { api } from '../api';
import { SignedInKey, useIsOnlyApprover } from '../api/roles';
import { useReturnedFocus } from '../components';
import classes from './Frame.module.css';
import { signOut } from './AuthGate';
import { JumpBox } from './JumpBox';
import logo from './logo.svg';
import { NamespaceSwitcher } from './NamespaceSwitcher';
import { SCREEN_GROUPS } from './navigation';

// The same width as in Frame.module.css.
const NARROW = '(width < 1000px)';

/** The number of items that need a person, by screen. */
function useWaiting(enabled: boolean, isOnlyApprover: boolean) {
  const counts = useQuery({
    queryKey: ['waiting'],
    queryFn: async () => {
      const query = { size: 1 };
      const [tasks, deadLetters] = await Promise.all([
        api.get('/api/podium/human-tasks', { query }),
        // A caller who is limited to some workflows may not list them.
        isOnlyApprover ? undefined : api.get('/api/podium/dead-letters', { query }).catch(() => undefined),
      ]);
      return new Map([
        ['/inbox', tasks.totalHits],
        ['/dead-letters', deadLetters?.totalHits],
      ]);
    },
    refetchInterval: 30_000,
    enabled,
  });
  return counts.data;
}

function Menu({ onChoose }: { onChoose?: () => void }) {
  const key = useContext(SignedInKey);
  const isOnlyApprover = useIsOnlyApprover();
  const waiting = useWaiting(!key?.roles.every((role) => role === 'worker' || role === 'deployer'), isOnlyApprover);
  const groups = SCREEN_GROUPS.map((group) => ({
    ...group,
    screens: group.screens.filter(({ to }) => !isOnlyApprover || to === '/inbox'),
  })).filter(({ screens }) => screens.length);
  const { setColorScheme } = useMantineColorScheme();
  const isDark = useComputedColorScheme() === 'dark';
  return (
    <>
      <nav aria-label="Screens">
        {groups.map(({ name, screens }) => (
          <div key={name} className={classes.group}>
            <div className={classes.groupName}>{name}</div>
            {screens.map(({ to, label, Icon }) => (
              <NavLink key={to} to={to} className={classes.item} onClick={onChoose}>
                <Icon size={16} aria-hidden />
                {label}{' '}
                {Boolean(waiting?.get(to)) && (
                  <span className={classes.count}>{waiting?.get(to)?.toLocaleString()}</span>
                )}
              </NavLink>
            ))}
          </div>
        ))}
      </nav>
      <div className={classes.foot}>
        <button type="button" className={classes.item} onClick={() => setColorScheme(isDark ? 'light' : 'dark')}>
          {isDark ? <Sun size={16} aria-hidden /> : <Moon size={16} aria-hidden />}
          {isDark ? 'Light theme' : 'Dark theme'}
        </button>
        {key && (
          <>
            <button type="button" className={classes.item} onClick={signOut}>
              <LogOut size={16} aria-hidden />
              Sign out
            </button>
            <div className={`${classes.caller} wrap`}>
              {key.name} · {key.roles.join(', ')}
            </div>
          </>
        )}
      </div>
    </>
  );
}

function FoldedMenu({ onClose }: { onClose: () => void }) {
  useReturnedFocus();
  return (
    <Drawer opened onClose={onClose} title="Menu" position="right" size={260} returnFocus={false}>
      <Menu onChoose={onClose} />
    </Drawer>
  );
}

/** The menu beside the screen. In a narrow window it is a bar across the top, with a button that opens the menu. */
export function Sidebar() {
  const isFolded = useMediaQuery(NARROW, undefined, { getInitialValueInEffect: false });
  const isMac = useOs() === 'macos';
  const [isJumping, setJumping] = useState(false);
  const [isOpen, setOpen] = useState(false);
  useHotkeys([['mod+K', () => setJumping(true)]], [], true);

  return (
    <header className={classes.side}>
      <Link to="/" className={classes.brand}>
        <img src={logo} alt="" width={24} height={24} />
        Podium
      </Link>
      {!isFolded && <NamespaceSwitcher />}
      <button type="button" className={`${classes.item} ${classes.jump}`} onClick={() => setJumping(true)}>
        <Search size={15} aria-hidden />
        Jump to
        {!isFolded && <kbd className={classes.count}>{isMac ? '⌘K' : 'Ctrl K'}</kbd>}
      </button>
      {isFolded ? (
        <button type="button" className={classes.item} aria-haspopup="dialog" onClick={() => setOpen(true)}>
          <MenuIcon size={18} aria-hidden />
          Menu
        </button>
      ) : (
        <Menu />
      )}
      {isFolded && <NamespaceSwitcher />}
      {isFolded && isOpen && <FoldedMenu onClose={() => setOpen(false)} />}
      {isJumping && <JumpBox onClose={() => setJumping(false)} />}
    </header>
  );
}
