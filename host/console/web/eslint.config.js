import js from '@eslint/js'
import vue from 'eslint-plugin-vue'
import typescript from 'typescript-eslint'

export default [
  { ignores: ['dist', 'src/api/schema.d.ts'] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  ...vue.configs['flat/essential'],
  {
    files: ['**/*.vue', '**/*.ts'],
    languageOptions: { parserOptions: { parser: typescript.parser } },
    rules: {
      // vue-tsc knows the browser's globals.
      'no-undef': 'off',
      // Text from models, tools, documents and packs must never be parsed as HTML.
      'vue/no-v-html': 'error',
      'no-restricted-syntax': ['error', 'Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]'],
    },
  },
]
