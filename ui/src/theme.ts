import { createTheme, type CSSVariablesResolver } from '@mantine/core';

// `closeTopDialogOnEscape` handles Escape. Mantine would close every open dialog at once.
const DIALOG = {
  defaultProps: { closeOnEscape: false, closeButtonProps: { 'aria-label': 'Close' } },
  styles: { title: { fontWeight: 600, overflowWrap: 'anywhere' } },
};

export const theme = createTheme({
  primaryColor: 'indigo',
  primaryShade: 8,
  defaultRadius: 6,
  cursorType: 'pointer',
  respectReducedMotion: true,
  fontFamily: '"Inter Variable", system-ui, sans-serif',
  fontSizes: { xs: '0.75rem', sm: '0.8125rem', md: '0.875rem', lg: '1rem', xl: '1.125rem' },
  headings: {
    fontWeight: '600',
    sizes: { h1: { fontSize: '1.25rem' }, h2: { fontSize: '0.875rem' }, h3: { fontSize: '0.8125rem' } },
  },
  colors: {
    dark: [
      '#dde1e8',
      '#bcc2cd',
      '#9ba3b1',
      '#6f7785',
      '#363c48',
      '#2b303a',
      '#22262e',
      '#191c22',
      '#121419',
      '#0c0d11',
    ],
  },
  components: {
    Anchor: { defaultProps: { inherit: true } },
    Checkbox: { defaultProps: { radius: 'sm' } },
    Table: { defaultProps: { horizontalSpacing: 'sm', verticalSpacing: 7, fz: 'sm', highlightOnHover: true } },
    Tooltip: { defaultProps: { multiline: true, maw: 340, events: { hover: true, focus: true, touch: true } } },
    Modal: DIALOG,
    Drawer: DIALOG,
    Notification: { defaultProps: { withBorder: true, closeButtonProps: { 'aria-label': 'Dismiss' } } },
  },
});

/** Each tone's text colour and background colour. Every pair has a contrast ratio of at least 4.5. */
const TONES = {
  good: { color: 'green', light: ['#17692f', '#e3f6e8'], dark: ['#6fd58c', '#17301f'] },
  bad: { color: 'red', light: ['#b42020', '#fdeaea'], dark: ['#ff9494', '#3b1d20'] },
  warn: { color: 'yellow', light: ['#8a5000', '#fff2d6'], dark: ['#f3bd5b', '#372a12'] },
  busy: { color: 'blue', light: ['#175cb5', '#e4f0fe'], dark: ['#82baff', '#172a44'] },
  wait: { color: 'violet', light: ['#6339c2', '#f0eafe'], dark: ['#bda6ff', '#2a2347'] },
  idle: { color: 'gray', light: ['#4f5763', '#eceef1'], dark: ['#b2b9c5', '#2b303a'] },
} as const;

/** Mantine's own light variants, which fall short of that contrast, get the same pairs. */
function toneVariables(scheme: 'light' | 'dark') {
  return Object.fromEntries(
    Object.entries(TONES).flatMap(([tone, { color, [scheme]: pair }]) => [
      [`--tone-${tone}`, pair[0]],
      [`--tone-${tone}-soft`, pair[1]],
      [`--mantine-color-${color}-text`, pair[0]],
      [`--mantine-color-${color}-light-color`, pair[0]],
      [`--mantine-color-${color}-light`, pair[1]],
    ]),
  );
}

export const cssVariables: CSSVariablesResolver = () => ({
  variables: { '--surface': 'var(--mantine-color-body)' },
  light: {
    ...toneVariables('light'),
    '--line': '#dee2e6',
    '--surface-sunken': '#f7f8fa',
    '--mantine-color-text': '#1c2029',
    '--mantine-color-dimmed': '#5b6472',
    '--mantine-color-placeholder': '#6b7482',
    '--mantine-color-error': 'var(--tone-bad)',
  },
  dark: {
    ...toneVariables('dark'),
    '--line': '#363c48',
    '--surface-sunken': '#121419',
    '--mantine-color-anchor': '#91a7ff',
    '--mantine-color-placeholder': '#8d95a3',
    '--mantine-color-error': 'var(--tone-bad)',
  },
});
