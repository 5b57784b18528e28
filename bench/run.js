// Runs every `*.bench.js` here, or those named: `npm run bench -- shell relay`.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { cpus } from 'node:os'
import { join } from 'node:path'

const known = readdirSync(import.meta.dirname).flatMap(
  (file) => /^(.+)\.bench\.js$/.exec(file)?.[1] ?? [],
)
const names = process.argv.length > 2 ? process.argv.slice(2) : known
const unknown = names.find((name) => !known.includes(name))
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${known.join(', ')}.`)
  process.exit(2)
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}\n`)
console.log('| What | Measured | Target | |\n|---|---|---|---|')
// Each has a process of its own. One that has grown forks slowly, which would slow the peers that it starts.
for (const name of names) {
  const words = [...process.execArgv, join(import.meta.dirname, 'run-one.js'), name]
  if (spawnSync(process.execPath, words, { stdio: 'inherit' }).status !== 0) process.exitCode = 1
}
