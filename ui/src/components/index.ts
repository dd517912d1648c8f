export { ActionButton } from './ActionButton';
export { Confirm, useReturnedFocus } from './Confirm';
export { Copy } from './Copy';
export { JsonView } from './JsonView';
export { Page, Panel } from './Page';
export { Empty, ErrorState, Loaded, Loading } from './States';
export { lookOf, StatusBadge, StatusIcon, ToneBadge, type Tone } from './Status';
export { Duration, formatDuration, formatTime, Time, useNow } from './Time';
