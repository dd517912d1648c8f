import { NavLink, Outlet } from 'react-router';

import classes from './Frame.module.css';
import logo from './logo.svg';
import { SCREEN_GROUPS } from './screens';

export function Frame() {
  return (
    <div className={classes.frame}>
      <header className={classes.side}>
        <div className={classes.brand}>
          <img src={logo} alt="" width={24} height={24} />
          Podium
        </div>
        <nav aria-label="Screens">
          {SCREEN_GROUPS.map(({ name, screens }) => (
            <div key={name} className={classes.group}>
              <div className={classes.groupName}>{name}</div>
              {screens.map(({ to, label, Icon }) => (
                <NavLink key={to} to={to} className={classes.item}>
                  <Icon size={16} aria-hidden />
                  {label}
                </NavLink>
              ))}
            </div>
          ))}
        </nav>
      </header>
      <main className={classes.main}>
        <Outlet />
      </main>
    </div>
  );
}
