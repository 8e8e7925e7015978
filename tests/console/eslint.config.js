import js from '@eslint/js'
import typescript from 'typescript-eslint'

export default [
  { ignores: ['test-results'] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ['**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    // An assertion that nobody awaits checks nothing.
    rules: { '@typescript-eslint/no-floating-promises': 'error' },
  },
]
