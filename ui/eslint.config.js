import { readdirSync } from 'node:fs';
import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

const lossy = 'This rounds big numbers. Use parseJson of api/json.';
const markup = "Render users' text as text, never as HTML.";

// The folders of src/, from the top layer down. A folder imports only from the layers below its own.
const LAYERS = [
  ['screens', 'frame'],
  ['definitions'],
  ['forms'],
  ['editor', 'graph'],
  ['model'],
  ['components'],
  ['api'],
];
const SCREENS = readdirSync(new URL('src/screens', import.meta.url));

const importsFrom = (folders, message) => ({ regex: `^(\\.\\./)+(${folders.join('|')})(/|$)`, message });
const restrict = (folder, ...patterns) => ({
  files: [`src/${folder}/**`],
  rules: { 'no-restricted-imports': ['error', { patterns }] },
});

const layerRules = LAYERS.flatMap((layer, index) =>
  layer.map((folder) => {
    const notBelow = LAYERS.slice(0, index + 1).flat();
    return restrict(folder, importsFrom(notBelow, 'Import only from a lower layer. See LAYERS in eslint.config.js.'));
  }),
);
const screenRules = SCREENS.map((screen) =>
  restrict(
    `screens/${screen}`,
    importsFrom([...LAYERS[0], ...SCREENS], 'A screen imports no other screen. Move shared code to a lower layer.'),
  ),
);

export default [
  { ignores: ['src/api/schema.d.ts'] },
  js.configs.recommended,
  ...typescript.configs.strict,
  {
    plugins: { 'react-hooks': hooks },
    rules: {
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      'no-restricted-properties': [
        'error',
        { object: 'JSON', property: 'parse', message: lossy },
        { property: 'innerHTML', message: markup },
      ],
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: markup },
      ],
    },
  },
  ...layerRules,
  ...screenRules,
];
