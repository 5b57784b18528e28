// A link under strain: slow, crowded, or with a full disk behind it.
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startTestGateway } from 'gangway-mcp/testing'
import t from 'tap'
import { helperOf } from '#core/computer/handle.js'
import { isAlive, scratchFolder } from '#fixtures/processes.js'
import { slowLink } from '#fixtures/slow-link-plugin.js'

async function start(t, options) {
  const gateway = await startTestGateway({ plugins: {}, ...options })
  t.teardown(() => gateway.close())
  return gateway
}

t.test(
  'over 1 Mbit/s, transfers build no queue, and outlast a deadline while they move',
  async (t) => {
    const plugin = fileURLToPath(import.meta.resolve('#fixtures/slow-link-plugin.js'))
    const { computer, home, call } = await start(t, {
      plugins: { [plugin]: null },
      computer: { transport: 'slow' },
    })
    const data = randomBytes(450_000)
    fs.writeFileSync(join(home, 'down'), data)
    await computer.facts()
    Object.assign(slowLink, { bytesPerSecond: 125_000, longestQueue: 0 })

    let isDone = false
    const transfers = Promise.all([
      computer.files.read('down'),
      computer.exec(['head', '-c', '300000', 'down'], { encoding: 'base64' }),
      helperOf(computer)('write', { path: 'up' }, { body: data, deadlineMs: 5000 }),
      call('hurried_write', { bytes: data.length }),
    ]).finally(() => (isDone = true))
    let answered = 0
    for (; !isDone; answered++) await computer.files.read('down', { maxBytes: 10 })

    const [read, { stdout }, written] = await transfers
    t.ok(read.data.equals(data))
    t.same([stdout.length, written.bytes], [400_000, data.length])
    t.ok(slowLink.longestQueue < 110_000, `the longest queue was ${slowLink.longestQueue} bytes`)
    t.ok(answered > 3, `${answered} small calls were answered meanwhile`)

    const page = () => computer.files.read('down', { maxBytes: 40_000 })
    await Promise.all(Array.from({ length: 8 }, page))
    t.ok(slowLink.longestQueue < 110_000, `nor do many pages: ${slowLink.longestQueue} bytes`)
  },
)

t.test('400 commands that run out of time together are all reported so, and ended', async (t) => {
  const { computer } = await start(t)
  const stubborn = () =>
    computer.exec(['sh', '-c', "trap '' TERM; echo $$; exec sleep 600"], { timeoutMs: 2000 })
  const results = await Promise.all(Array.from({ length: 400 }, stubborn))
  t.same(new Set(results.map(({ state }) => state)), new Set(['timed_out']))
  t.same(
    results.map(({ stdout }) => Number(stdout)).filter((pid) => pid && isAlive(pid)),
    [],
  )
})

t.test('an append or a write that fills the disk leaves the file as it was', async (t) => {
  const [folder, disk] = [scratchFolder(t), scratchFolder(t)]
  const node = join(folder, 'node')
  const mount = `mount -t tmpfs -o size=256k tmpfs ${disk} && exec "$0" "$@"`
  fs.writeFileSync(
    node,
    `#!/bin/sh\nexec unshare -rm sh -c '${mount}' ${process.execPath} "$@"\n`,
    { mode: 0o755 },
  )
  const { files } = (await start(t, { computer: { node } })).computer
  const [log, tooMuch] = [join(disk, 'log'), Buffer.alloc(1_000_000)]
  await files.write(log, 'kept')
  for (const path of [log, join(disk, 'new')])
    await t.rejects(files.write(path, tooMuch, { ifExists: 'append' }), {
      code: 'DISK_FULL',
      problem: /Nothing was appended/,
    })
  await t.rejects(files.write(log, tooMuch, { ifExists: 'overwrite' }), { code: 'DISK_FULL' })
  t.has(await files.list(disk), { total: 1, entries: [{ name: 'log', size: 4 }] })
})

t.test(
  'a login profile keeps its PATH if it execs another shell, or status says why not',
  async (t) => {
    const withProfile = async (ending) => {
      const home = scratchFolder(t)
      fs.writeFileSync(join(home, '.bash_profile'), `export PATH=/opt/mine:$PATH\n${ending}\n`)
      const gateway = await start(t, { computer: { env: { HOME: home, SHELL: '/bin/bash' } } })
      const { env } = await gateway.computer.facts()
      const { checks } = (await gateway.call('status')).computers[0]
      return { path: env.PATH, check: checks.find(({ name }) => name === 'profile') }
    }
    const { path, check } = await withProfile('exec sh')
    t.same([path.split(':')[0], check], ['/opt/mine', undefined])
    t.match((await withProfile('exec true')).check, {
      ok: false,
      detail: /without running a command/,
    })
  },
)
