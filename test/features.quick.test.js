// A new tool, command or plugin fails this test until a test that `npm test` runs has used it.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { builtInPlugins } from '#core/plugins/modules.js'
import { GANGWAY } from '#fixtures/gateway.js'
import { run, scratchFolder } from '#fixtures/processes.js'

const read = (path) => readFileSync(path, 'utf8')
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name)

const tests = readdirSync('test', { recursive: true })
  .filter((file) => /(?<!\.slow|\.claude-code)\.test\.js$/.test(file))
  .map((file) => join('test', file))
const ownSource = tests.map(read).join('\n')
const fixtures = new Set(captures(ownSource, /from '#fixtures\/([^']+)'/g))
const source = [ownSource, ...[...fixtures].map((file) => read(`test/fixtures/${file}`))].join('\n')

function checkAllUsed(t, features, used) {
  t.ok(features.length > 0, 'the features were found')
  const unused = features.filter((feature) => !used.includes(feature))
  t.same(unused, [])
}

t.test('every tool is called, and not only to see it fail', async (t) => {
  const tools = captures(read('docs/reference/tools.md'), /^## (\w+)/gm)
  checkAllUsed(t, tools, captures(source, /\b(?:call\(|asOwner\(\s*\w+,)\s*'(\w+)'/g))
})

t.test('every command is run', async (t) => {
  const home = scratchFolder(t)
  const { stdout } = await run([...GANGWAY, '--help'], { cwd: home, env: { HOME: home } })
  const commands = captures(stdout, /^ {2}(?!help )([a-z][\w-]*)/gm)
  checkAllUsed(t, commands, captures(source, /\b(?:cli\(|cliJson\(|GANGWAY,)\s*'([\w-]+)'/g))
})

t.test('every plugin has tests of its own', async (t) => {
  checkAllUsed(t, builtInPlugins(), captures(tests.join('\n'), /^test\/plugins\/([^/]+)\//gm))
})

t.test('every transport is held to the contract', async (t) => {
  const transports = builtInPlugins().filter((name) => name.startsWith('transport-'))
  checkAllUsed(t, transports, captures(tests.join('\n'), /^test\/plugins\/([^/]+)\/contract\./gm))
})
