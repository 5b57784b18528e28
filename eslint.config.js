import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import typescript from 'typescript-eslint'

/** Keeps built-in plugins to what a stranger's plugin could import. */
function pluginBoundary(files, otherPlugins) {
  const patterns = [
    {
      regex: '(^|/)core/|(\\.\\./)+(helper|protocol)/|^#',
      message: 'Import core through gangway-mcp/plugin.',
    },
    { regex: '\\.\\./agents/', message: 'Import the registry through gangway-mcp/agents.' },
    {
      regex: `${otherPlugins}(?![\\w-]+/public\\.js$)`,
      message: 'Plugins share services through Fastify decorators.',
    },
    {
      regex: `${otherPlugins}[\\w-]+/public\\.js$`,
      allowTypeImports: true,
      message: 'Import only types from another plugin’s public.ts.',
    },
  ]
  return { files, rules: { 'no-restricted-imports': ['error', { patterns }] } }
}

export default defineConfig(
  { ignores: ['dist', '.tap', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      // Fastify tells its two styles of plugin and hook apart by whether they return a promise.
      '@typescript-eslint/require-await': 'off',
    },
  },
  pluginBoundary(['agents/**', 'plugins/**'], '\\.\\./(tools|transport)-'),
  pluginBoundary(['plugins/transport-relay/**'], '\\.\\./(tools-|transport-(?!ssh/public\\.js$))'),
)
