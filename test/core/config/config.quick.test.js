import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { Type } from 'gangway-mcp/plugin'
import { buildGateway } from '#core/gateway.js'
import { Config } from '#core/config/config.js'
import { scratchFolder } from '#fixtures/processes.js'

const folder = scratchFolder(t)
const file = join(folder, 'gangway.yaml')
const settingsOf = (text, env = {}) => new Config(file, text, env).settings

/** The message with which start-up stops. */
async function failureOf(text) {
  try {
    const { core } = await buildGateway(new Config(file, `dataDir: data\n${text}`, {}))
    core.store.close()
    return 'it started'
  } catch (error) {
    return `${error.code} ${error.message.replaceAll(`${folder}/`, '')}`
  }
}

t.test('a config reads the same however it was saved or typed', async (t) => {
  const clean = 'listen: 127.0.0.1:8000\nallowedHosts: [a.example]\naudit:\n  retentionDays: 30\n'
  const variants = {
    'a BOM': `\ufeff${clean}`,
    CRLF: clean.replaceAll('\n', '\r\n'),
    comments: `# top\n---\n${clean.replaceAll('\n', ' # why\n')}`,
    'a quoted number': clean.replace('30', '"30"'),
    'a variable for a number': clean.replace('30', '${DAYS}'),
    'one address for a list': clean.replace('[a.example]', 'a.example'),
    'empty keys': `${clean}publicUrl:\nallowedOrigins:\n`,
  }
  for (const [name, text] of Object.entries(variants))
    t.strictSame(settingsOf(text, { DAYS: '30' }), settingsOf(clean), name)
  t.strictSame(settingsOf('# nothing\n'), settingsOf(''), 'an empty file')
})

t.test('text stays as it was typed, and a variable is read once', async (t) => {
  const { document } = new Config(
    file,
    'plugins:\n  a: 007\n  b: 123456789012345678901\n  c: ${A}\n  d: $${A}\n',
    { A: '${B}: x' },
  )
  t.strictSame(document.read(['plugins'], Type.Record(Type.String(), Type.String())), {
    a: '007',
    b: '123456789012345678901',
    c: '${B}: x',
    d: '${A}',
  })
})

t.test('a wrong config names the file, the line, the key and the fix', async (t) => {
  const cases = [
    ['lisen: 1', /^INVALID_CONFIG gangway.yaml:2: lisen is not known. Did you mean "listen"\?$/],
    ['audit:\n  retentionDays: 1.5', /:3: audit.retentionDays must be a whole number/],
    ['audit:\n\tretentionDays: 1', /:3: .*tab/],
    ['audit:\n\u00a0 retentionDays: 1', /:3: .*no-break space/],
    ['listen:\u00a07420', /:2: .*no-break space/],
    ['```yaml\nlisten: 7420', /:2: .*Markdown fence/],
    ['listen: 1\nlogLevel: warn\nlisten: 2', /:4: The key listen is a duplicate/],
    ['listen: localhost', /:2: listen .*HOST:PORT/],
    ['publicUrl: gangway.example.com', /:2: publicUrl must be a scheme and a host/],
    ['publicUrl: ${UNSET}', /:2: publicUrl uses \$\{UNSET\}, which is not set/],
    ['allowedHosts: [${A}]', /:2: .*needs quotes/],
    ['plugins:\n  - tools-shell', /:2: plugins must be a set of names/],
    ['plugins:\n  transport-ssh:\n    tunel: 1', /:4: plugins.transport-ssh.tunel .*"tunnel"/],
    [
      'computers:\n  bots: { transport: ssh }',
      /:3: computers.bots.transport .*add `transport-ssh:`/,
    ],
    [
      'computers:\n  here:\n    transport: local\n    denyReed: x',
      /:5: computers.here.denyReed .*"denyRead"/,
    ],
    ['computers:\n  here:', /:3: computers.here.transport is missing/],
  ]
  for (const [text, expected] of cases) t.match(await failureOf(text), expected, text)
})

t.test('any text either loads or is refused as a wrong config', async (t) => {
  const piece = fc.constantFrom(
    'listen',
    'audit',
    ': ',
    '\n',
    '  ',
    '\t',
    '- ',
    '[',
    '{',
    '}',
    '"',
    '&a ',
    '*a',
    '${A}',
    '1',
    '<<',
    '__proto__',
    '---',
  )
  const loadsOrRefuses = (pieces) => {
    try {
      return settingsOf(pieces.join('')).listen !== undefined
    } catch (error) {
      return error.code === 'INVALID_CONFIG'
    }
  }
  t.doesNotThrow(() =>
    fc.assert(fc.property(fc.array(piece, { maxLength: 12 }), loadsOrRefuses), {
      seed: 1,
      numRuns: 400,
    }),
  )
})

t.test('a plugin that is broken stops start-up, and is named', async (t) => {
  const tool = (changes) =>
    `export default async (app) => app.gangway.addTools([{ name: 'mine', description: 'd', effect: 'read', input: { type: 'object' }, run() {}, ${changes} }])`
  const cases = {
    'throws.mjs': ["export default async () => { throw new Error('no luck') }", /no luck/],
    'syntax.mjs': ['export default (', /Unexpected/],
    'empty.mjs': ['export const x = 1', /default export/],
    'repeats.mjs': [tool("name: 'status'"), /"status" has the name of one from core/],
    'effectless.mjs': [tool('effect: undefined'), /"mine", effect is missing/],
  }
  for (const [name, [source, expected]] of Object.entries(cases)) {
    writeFileSync(join(folder, name), source)
    const message = await failureOf(`plugins:\n  ./${name}:`)
    t.match(message, `gangway.yaml:3: plugins../${name} could not be loaded`)
    t.match(message, expected)
  }
  t.match(await failureOf('plugins:\n  ./absent.js:'), /absent.js .*there is no file/)
  t.match(await failureOf('plugins:\n  tools-shel:'), /tools-shel .*Did you mean "tools-shell"/)
  t.match(await failureOf('plugins:\n  gangway-absent:'), /npm install gangway-absent/)
})

t.test('a package that is only ESM is found beside the config', async (t) => {
  const root = join(folder, 'node_modules/gangway-extra')
  mkdirSync(root, { recursive: true })
  writeFileSync(
    join(root, 'package.json'),
    '{ "type": "module", "exports": { "import": "./main.js" } }',
  )
  writeFileSync(
    join(root, 'main.js'),
    'export default async (app, { greeting }) => { throw new Error(greeting.join()) }',
  )
  t.match(
    await failureOf('plugins:\n  gangway-extra: { greeting: [hello, "$${X}"] }'),
    /could not be loaded: hello,\$\{X\}/,
  )
})

t.test('a file with lone CRs that starts with a comment is not read as empty', async (t) => {
  t.equal(new Config(undefined, '# mine\rlisten: 127.0.0.1:9\r', {}).listen.port, 9)
})
