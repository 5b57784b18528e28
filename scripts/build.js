// Builds dist/. Modules are compiled one to one. A `*.program.ts` runs on a computer that has Node
// and nothing else, so it is bundled into one `*.program.cjs`. Any other file is copied.
import { chmodSync, cpSync, readdirSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { buildBoard, isBrowserSource } from './build-board.js'

const files = ['agents', 'core', 'helper', 'plugins', 'protocol']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((name) => join(root, name)))
  .filter((path) => statSync(path).isFile() && !path.endsWith('.d.ts') && !isBrowserSource(path))
const programs = files.filter((path) => path.endsWith('.program.ts'))
const modules = files.filter((path) => path.endsWith('.ts') && !programs.includes(path))
const assets = files.filter((path) => !path.endsWith('.ts'))
const shared = { outdir: 'dist', outbase: '.', platform: 'node', target: 'node20' }
const esm = { format: 'esm', bundle: true }

// TypeBox comes as hundreds of files, and loading them took a third of every start. So dist/ has it joined.
const JOINED = ['typebox', 'typebox/compile', 'typebox/value']
const keepImports = {
  name: 'keep-imports',
  setup({ onResolve }) {
    onResolve({ filter: /./ }, ({ kind, path }) => {
      if (kind === 'entry-point') return undefined
      return { path: JOINED.includes(path) ? `#core/joined/${path}.js` : path, external: true }
    })
  },
}

rmSync('dist', { recursive: true, force: true })
const sourcemap = process.argv.includes('--source-maps')
await build({ ...shared, ...esm, entryPoints: modules, sourcemap, plugins: [keepImports] })
await build({
  ...shared,
  ...esm,
  entryPoints: JOINED.map((name) => ({ in: name, out: name })),
  outdir: 'dist/core/joined',
  splitting: true,
})
await build({
  ...shared,
  entryPoints: programs,
  bundle: true,
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  // Optional native add-ons, which cannot be bundled.
  external: ['*.node', 'cpu-features', 'bufferutil', 'utf-8-validate', 'node-pty'],
})
for (const path of assets) cpSync(path, join('dist', path))
await buildBoard()
chmodSync('dist/core/cli/main.js', 0o755)
