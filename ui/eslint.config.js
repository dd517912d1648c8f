import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

const lossy = 'This rounds big numbers. Use parseJson of api/json.';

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
        { property: 'innerHTML', message: "Users' text is only ever text." },
      ],
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: "Users' text is only ever text." },
      ],
    },
  },
];
