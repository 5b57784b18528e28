// Fetches the coding agents that the tests run, unless the cache has them already.
// Claude Code is proprietary, so it is fetched only when it is named: `fetch-agents.js claude`.
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { brotliDecompressSync } from 'node:zlib'
import { cacheFolder, PACKAGES } from '#fixtures/agent-packages.js'

const named = process.argv.slice(2)
for (const agent of named.length > 0
  ? named
  : ['codex', 'codex-acp', 'gemini', 'grok', 'opencode']) {
  if (!PACKAGES[agent]) throw new Error(`Choose from ${Object.keys(PACKAGES).join(', ')}.`)
  if (!fs.existsSync(cacheFolder(agent))) install(PACKAGES[agent], cacheFolder(agent))
}

/** Installs beside `folder` and then renames, so that another run never sees half of it. */
function install({ name, version, program, packed, flags = [] }, folder) {
  console.log(`Fetching ${name}@${version} into ${folder}`)
  fs.mkdirSync(dirname(folder), { recursive: true })
  const prefix = fs.mkdtempSync(`${folder}.part-`)
  try {
    const options = [...flags, '--ignore-scripts', '--no-audit', '--no-fund', '--prefix', prefix]
    execFileSync('npm', ['install', ...options, `${name}@${version}`], { stdio: 'inherit' })
    if (packed) {
      const inPackage = (path) => join(prefix, 'node_modules', name, path)
      const bytes = brotliDecompressSync(fs.readFileSync(inPackage(packed)))
      fs.writeFileSync(inPackage(program), bytes, { mode: 0o755 })
    }
    if (!fs.existsSync(folder)) fs.renameSync(prefix, folder)
  } finally {
    fs.rmSync(prefix, { recursive: true, force: true })
  }
}
