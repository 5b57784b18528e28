import { generateKeyPairSync } from 'node:crypto'
import * as fs from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import { rgPath } from '@vscode/ripgrep'
import t from 'tap'
import { ripgrepCheck } from '#plugins/tools-shell/search/searches.js'
import { startGateway } from '#fixtures/gateway.js'
import { descendants, scratchFolder, until } from '#fixtures/processes.js'

const home = scratchFolder(t)
function write(files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(home, name)), { recursive: true })
    fs.writeFileSync(join(home, name), content)
  }
}

/** A computer whose PATH has `rg` only if a script is given for it. */
function computerWith(script, more) {
  const HOME = scratchFolder(t)
  for (const program of ['/bin/sh', '/bin/bash', '/usr/bin/env', process.execPath])
    fs.symlinkSync(program, join(HOME, basename(program)))
  if (script) fs.writeFileSync(join(HOME, 'rg'), `#!/bin/sh\n${script}\n`, { mode: 0o755 })
  fs.writeFileSync(join(HOME, '.profile'), `export PATH=${HOME}\n`)
  return { transport: 'local', env: { HOME, PATH: HOME }, ...more }
}
const computers = {
  bots: { transport: 'local', env: { HOME: home }, denyRead: ['*.kdbx'] },
  bare: computerWith(),
  own: computerWith(`: > "$HOME/used"; exec ${rgPath} "$@"`),
  slow: computerWith('exec /bin/sleep 600'),
  narrow: computerWith(undefined, { allowRead: [join(home, 'app/src')] }),
}
const gateway = await startGateway(t, { config: { computers } })
const { call, fail } = await gateway.connect({ token: gateway.mint({ scope: 'read' }).token })
const search = (more) => call('search_files', { path: join(home, 'app'), ...more })
const namesOf = async (more) =>
  (await search(more)).matches.map(({ path }) => relative(join(home, 'app'), path))

write({
  'app/.gitignore': 'dist\n*.gen.ts\n',
  'app/.git/config': 'needle',
  'app/.github/ci.yml': 'needle',
  'app/dist/a.ts': 'needle',
  'app/logo.bin': '\0needle',
  'app/src/a.ts': 'one\r\ntwo needle\r\nthree\r\nNEEDLE four\r\nfive\r\n',
  'app/src/b.gen.ts': 'needle',
  'app/src/deep/c.tsx': 'f(x) -v needle',
})

t.test('lines are found in order, outside what is ignored', async (t) => {
  t.same(await search({ pattern: 'ne+dle$' }), {
    matches: [
      { path: join(home, 'app/.github/ci.yml'), line: 1, text: 'needle' },
      { path: join(home, 'app/src/a.ts'), line: 2, text: 'two needle' },
      { path: join(home, 'app/src/deep/c.tsx'), line: 1, text: 'f(x) -v needle' },
    ],
  })
  t.same(await namesOf({ pattern: 'f(x)', literal: true }), ['src/deep/c.tsx'])
  t.same(await namesOf({ pattern: '-v' }), ['src/deep/c.tsx'], 'a pattern is never a flag')
  t.has(await namesOf({ pattern: 'needle', includeIgnored: true }), { length: 5, 1: 'dist/a.ts' })
  const { matches } = await search({
    path: 'app/src/a.ts',
    pattern: 'needle',
    ignoreCase: true,
    context: 2,
  })
  t.has(matches, [
    { line: 2, before: ['one'], after: ['three', 'NEEDLE four'] },
    { line: 4, before: ['two needle', 'three'], after: ['five'] },
  ])
})

t.test('files are found by name, and a glob does not overrule .gitignore', async (t) => {
  const both = ['src/a.ts', 'src/deep/c.tsx']
  t.same(await namesOf({ glob: '*.ts' }), ['src/a.ts'])
  for (const glob of ['*.{ts,tsx}', 'src/**', '**/*.ts*', `${home}/app/src/**`])
    t.same(await namesOf({ glob }), both, glob)
  t.same(await namesOf({ glob: 'A.TS', ignoreCase: true }), ['src/a.ts'])
  t.same(await namesOf({ glob: '!*.yml', pattern: 'needle' }), both)
  t.same(await namesOf({}), ['.github/ci.yml', '.gitignore', 'logo.bin', ...both])
})

t.test('a .gitignore above a repository hides nothing in it, as with git', async (t) => {
  write({
    'dotfiles/.git/HEAD': '',
    'dotfiles/.gitignore': '*\n',
    'dotfiles/shop/.git/HEAD': '',
    'dotfiles/shop/.gitignore': '*.log\n',
    'dotfiles/shop/src/a.js': 'needle',
    'dotfiles/shop/src/a.log': 'needle',
    'unversioned/.gitignore': '*.log\n',
    'unversioned/a.log': 'needle',
  })
  const matches = [{ path: join(home, 'dotfiles/shop/src/a.js'), line: 1, text: 'needle' }]
  for (const path of ['dotfiles/shop', 'dotfiles/shop/src'])
    t.same(await search({ path, pattern: 'needle' }), { matches }, path)
  t.same(await search({ path: 'unversioned', pattern: 'needle' }), { matches: [] })
})

t.test('a bad pattern, a time-out, a cut list and no match are four answers', async (t) => {
  const path = join(home, 'app')
  for (const pattern of ['f(x', 'a\nb', '(?=a)'])
    t.match(await fail('search_files', { path, pattern }), /^INVALID_ARGUMENTS: The pattern is not/)
  t.match(await fail('search_files', { path, computer: 'slow', timeoutMs: 200 }), /^TIMED_OUT/)
  const isSearching = ({ command }) => command.includes('sleep 600')
  await until(() => !descendants(gateway.process.pid).some(isSearching))
  t.match(await search({ pattern: 'needle', limit: 2 }), { nextCursor: String })
  t.notOk((await search({ pattern: 'needle', limit: 3 })).nextCursor)
  t.same(await search({ pattern: 'haystack' }), { matches: [] })
  t.match(await fail('search_files', { path: 'absent' }), /^NOT_FOUND/)
  t.match(await fail('search_files', { path, cursor: 'x' }), /^INVALID_ARGUMENTS: cursor/)
})

t.test('a glob that backtracks is refused', async (t) => {
  write({ [`long/${'a'.repeat(200)}`]: '' })
  const glob = `${'*a'.repeat(20)}*b`
  t.match(await fail('search_files', { path: 'long', glob }), /glob takes too long/)
})

t.test('pages add up, whatever the files are called', async (t) => {
  const names = ['new\nline', '-dash', 'a:1:b', 'é 😀', ...Array(250).keys()].map(String).sort()
  const line = `hit ${'"'.repeat(150)}\n`
  write(Object.fromEntries(names.map((name) => [`many/${name}`, line.repeat(3)])))
  for (const [pattern, lines] of [
    ['hit', [1, 2, 3]],
    [undefined, [undefined]],
  ]) {
    const found = []
    let cursor
    do {
      const page = await search({ path: 'many', pattern, cursor, limit: 200 })
      t.notOk(page.cut)
      found.push(...page.matches.map(({ path, line }) => [path, line]))
      cursor = page.nextCursor
    } while (cursor)
    t.same(
      found,
      names.flatMap((name) => lines.map((line) => [join(home, 'many', name), line])),
    )
  }
})

t.test('a huge line is cut to the part that matches', async (t) => {
  const filler = 'x'.repeat(10_000_000)
  write({ 'huge/min.js': `start ${filler} needle ${filler}\n` })
  const textOf = async (pattern) => (await search({ path: 'huge', pattern })).matches[0].text
  t.match(await textOf('needle'), /^…x{50,200} needle x{100,400}…$/)
  t.match(await textOf('start'), /^start x{300,400}…$/)
})

t.test('nothing is revealed that read_file would refuse', async (t) => {
  const { privateKey } = generateKeyPairSync('ed25519')
  write({
    'mixed/.env': 'hunter2',
    'mixed/.aws/credentials': 'hunter2',
    'mixed/a.txt': 'hunter2 is public',
    'mixed/key.txt': `${privateKey.export({ type: 'pkcs8', format: 'pem' })}hunter2`,
    'mixed/vault.kdbx': 'hunter2',
  })
  fs.symlinkSync('.env', join(home, 'mixed/soft'))
  fs.linkSync(join(home, 'mixed/.env'), join(home, 'mixed/hard'))
  const path = join(home, 'mixed/a.txt')
  t.same(await search({ path: 'mixed', pattern: 'hunter2', limit: 1 }), {
    matches: [{ path, line: 1, text: 'hunter2 is public' }],
  })
  t.same(await search({ path: 'mixed' }), { matches: [{ path }] })
  for (const name of ['.env', '.aws', 'soft', 'hard', 'key.txt'])
    t.match(await fail('search_files', { path: `mixed/${name}`, pattern: '.' }), /^FORBIDDEN/, name)
})

t.test('allowRead binds it', async (t) => {
  t.match(await fail('search_files', { computer: 'narrow', path: home }), /^FORBIDDEN.*allowRead/)
  fs.symlinkSync('../dist', join(home, 'app/src/out'))
  t.same(await namesOf({ computer: 'narrow', path: join(home, 'app/src'), glob: 'a.ts' }), [
    'src/a.ts',
  ])
  const outside = { computer: 'narrow', path: join(home, 'app/src/out') }
  t.match(await fail('search_files', outside), /^FORBIDDEN/)
})

t.test('a computer’s own rg is used; without one it gets the gateway’s, or advice', async (t) => {
  const find = (computer) => namesOf({ computer, pattern: 'four' })
  t.same(await find('own'), ['src/a.ts'])
  t.ok(fs.existsSync(join(computers.own.env.HOME, 'used')))

  t.same(await find('bare'), ['src/a.ts'])
  const all = fs.readdirSync(computers.bare.env.HOME, { recursive: true })
  fs.rmSync(
    join(
      computers.bare.env.HOME,
      all.find((name) => name.endsWith('-rg')),
    ),
  )
  t.same(await find('bare'), ['src/a.ts'], 'and again if that copy is removed')

  const unlike = {
    facts: async () => ({ platform: 'linux', arch: 'mips' }),
    exec: async () => ({ exitCode: 1 }),
  }
  t.match(await ripgrepCheck(unlike), [{ ok: false, fix: /apt-get install -y ripgrep/ }])
})

t.test('a file whose name is not UTF-8 is not left out in silence', async (t) => {
  const path = scratchFolder(t)
  const file = Buffer.from(join(path, 'caf\xE9'), 'latin1')
  fs.writeFileSync(file, 'needle')
  for (const pattern of ['needle', undefined])
    t.match(await search({ path, pattern }), { note: /could not be opened/ })
  fs.rmSync(file)
})
