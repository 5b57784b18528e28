// The helper is really killed, before each of a write's changes to the disk in turn.
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'

const KILLER = fileURLToPath(import.meta.resolve('#fixtures/kill-at-step.cjs'))
const env = { NODE_OPTIONS: `--require ${KILLER}` }
const gateway = await startGateway(t, { env })
const { home } = gateway
const orders = join(gateway.env.HOME, 'kill-at')
const done = `${orders}.done`
const text = (bytes) => randomBytes(bytes / 2).toString('hex')
const [SHORT, LONG] = [text(1_200_000), text(2_200_000)]
const read = (path) => fs.readFileSync(path, 'utf8')
const attributeOf = (path) =>
  execFileSync('getfattr', ['--absolute-names', '--only-values', '-n', 'user.tag', path]).toString()
const journal = () => fs.readdirSync(join(home, '.gangway/writes'))

function fileWith(t, content, { isLinked }) {
  const folder = scratchFolder(t)
  const [path, other] = [join(folder, 'file'), join(folder, 'other')]
  fs.writeFileSync(path, content)
  execFileSync('setfattr', ['-n', 'user.tag', '-v', 'kept', path])
  if (isLinked) fs.linkSync(path, other)
  return { path, other, names: () => fs.readdirSync(folder).sort() }
}

/** Whether `act` got as far as that step. */
async function strike(what, step, act) {
  fs.rmSync(done, { force: true })
  fs.writeFileSync(orders, `${what} ${step}`)
  await act()
  fs.rmSync(orders, { force: true })
  return fs.existsSync(done)
}

const overwrite = (path, content) =>
  gateway.raw('write_file', { path, content, ifExists: 'overwrite' })

const nextHelper = () =>
  until(async () => !(await gateway.raw('list_dir', { path: '~' })).isError, 'the next helper')

for (const [name, before, after, isLinked] of [
  ['a file with one name', SHORT, LONG, false],
  ['a linked file that grows', SHORT, LONG, true],
  ['a linked file that shrinks', LONG, SHORT, true],
]) {
  t.test(`after a kill at any step, the next start leaves whole ${name}`, async (t) => {
    const seen = new Set()
    let reply
    for (let step = 1; ; step++) {
      const { path, other, names } = fileWith(t, before, { isLinked })
      const write = async () => (reply = await overwrite(path, after))
      if (!(await strike('SIGKILL', step, write))) break
      await nextHelper()
      await until(() => journal().length === 0, 'the journal to be empty')
      seen.add({ [before]: 'old', [after]: 'new' }[read(path)] ?? `a mix at step ${step}`)
      t.same(names(), isLinked ? ['file', 'other'] : ['file'], `step ${step}`)
      t.equal(attributeOf(path), 'kept')
      if (isLinked) t.equal(fs.statSync(path).ino, fs.statSync(other).ino)
    }
    t.notOk(reply.isError, reply.content[0].text)
    t.same([...seen], ['old', 'new'])
  })
}

t.test('an error at any step of a write in place is reported truly', async (t) => {
  let failures = 0
  for (let step = 1, reply; ; step++) {
    const { path, other } = fileWith(t, SHORT, { isLinked: true })
    if (!(await strike('EIO', step, async () => (reply = await overwrite(path, LONG))))) break
    if (reply.isError) failures++
    t.ok(read(other) === (reply.isError ? SHORT : LONG), `step ${step}`)
  }
  t.ok(failures > 10)
  await gateway.restart()
  await nextHelper()
  t.same(journal(), [])
})

/** Stops the helper with a file half overwritten. */
async function cutHalfWay(t) {
  for (let step = 1; ; step++) {
    const file = fileWith(t, SHORT, { isLinked: true })
    let writing
    await strike('SIGSTOP', step, () => {
      writing = overwrite(file.path, LONG)
      return until(() => fs.existsSync(done))
    })
    const pid = Number(read(done))
    await until(() => /\) T /.test(read(`/proc/${pid}/stat`)))
    if (![SHORT, LONG].includes(read(file.path))) return { ...file, pid, writing }
    process.kill(pid, 'SIGCONT')
    await writing
  }
}

t.test(
  'a change that somebody made after the kill stands, with the whole copy beside it',
  async (t) => {
    const { path, names, pid, writing } = await cutHalfWay(t)
    const file = fs.openSync(path, 'r+')
    fs.writeSync(file, 'Mine', 100)
    fs.closeSync(file)
    const theirs = read(path)
    process.kill(pid, 'SIGKILL')
    await writing
    await nextHelper()
    t.ok(read(path) === theirs)
    t.match(names(), ['file', /^file\.gangway-unfinished-/, 'other'])
    const kept = join(path, '..', names()[1])
    t.ok(read(kept) === LONG)
    t.match(
      await gateway.fail('read_file', { path: kept }),
      /^FORBIDDEN/,
      'it might be of a secret',
    )
  },
)

t.test(
  'another gateway’s helper leaves a live write alone, and finishes it once it is dead',
  async (t) => {
    const { path, names, pid, writing } = await cutHalfWay(t)
    const [mixed, copies] = [read(path), names()]
    await startGateway(t, { home })
    t.ok(read(path) === mixed)
    t.same(names(), copies)
    writing.catch(() => {})
    await gateway.stop('SIGKILL')
    process.kill(pid, 'SIGKILL')
    await until(() => names().length === 2, 'the copies to go')
    t.ok(read(path) === LONG)
    await gateway.start()
  },
)

t.test('an edit, a copy and an upload that are killed leave nothing behind', async (t) => {
  const source = fileWith(t, LONG, {}).path
  const ifExists = 'overwrite'
  const edits = [{ oldText: SHORT.slice(0, 40), newText: '' }]
  for (const act of [
    (path) => gateway.raw('edit_file', { path, edits }),
    (to) => gateway.raw('copy_file', { from: source, to, ifExists }),
    async (path) => {
      const { url } = await gateway.call('request_file', { path, ifExists })
      await fetch(url, { method: 'PUT', body: LONG })
    },
  ]) {
    const { path, names } = fileWith(t, SHORT, {})
    t.ok(await strike('SIGKILL', 3, () => act(path)))
    await nextHelper()
    t.same(names(), ['file'])
    t.ok(read(path) === SHORT)
  }
})

t.test('the next `gangway cp` removes what a killed one left', async (t) => {
  const source = fileWith(t, LONG, {}).path
  const { path, other, names } = fileWith(t, SHORT, { isLinked: true })
  const copy = () => gateway.cli('cp', '--force', `bots:${source}`, path)
  t.ok(await strike('SIGKILL', 2, copy))
  t.equal(names().length, 3)
  t.equal((await copy()).status, 0)
  t.same(names(), ['file', 'other'])
  t.ok(read(other) === LONG)
})
