import '#fixtures/small-disks.js'
import { execFileSync } from 'node:child_process'
import * as fs from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { WriteJournal } from '#protocol/write-journal.js'
import { startGateway } from '#fixtures/gateway.js'
import { PATH, scratchFolder } from '#fixtures/processes.js'
import { smallDisk } from '#fixtures/small-disks.js'

const system = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' })
const attributesOf = (path) => {
  const { mode, uid, gid } = fs.statSync(path)
  return { mode, uid, gid, all: system('getfattr', '--absolute-names', '-d', '-m', '-', path) }
}

const busybox = scratchFolder(t)
fs.symlinkSync(system('sh', '-c', 'command -v busybox').trim(), join(busybox, 'cp'))
const gnu = await startGateway(t)
const gateways = {
  GNU: gnu,
  BusyBox: await startGateway(t, { env: { PATH: `${busybox}:${PATH}` } }),
}

const ifExists = 'overwrite'
const source = join(scratchFolder(t), 'source')
fs.writeFileSync(source, 'new')
const WAYS = {
  write_file: (gateway, path) => gateway.call('write_file', { path, content: 'new', ifExists }),
  edit_file: (gateway, path) =>
    gateway.call('edit_file', { path, edits: [{ oldText: 'the old', newText: 'new' }] }),
  copy_file: (gateway, to) => gateway.call('copy_file', { from: source, to, ifExists }),
  async upload(gateway, path) {
    const { url } = await gateway.call('request_file', { path, ifExists })
    await fetch(url, { method: 'PUT', body: 'new' })
  },
  download: (gateway, path) => gateway.cli('cp', '--force', `bots:${source}`, path),
}

for (const [cp, gateway] of Object.entries(gateways)) {
  t.test(`with ${cp} cp, a write keeps links, the ACL and extended attributes`, async (t) => {
    for (const [way, replace] of Object.entries(WAYS)) {
      for (const names of [['file'], ['file', 'other']]) {
        const folder = scratchFolder(t)
        const paths = names.map((name) => join(folder, name))
        const [path, other] = paths
        fs.writeFileSync(path, 'the old', { mode: 0o640 })
        if (other) fs.linkSync(path, other)
        if (process.getuid() === 0) fs.chownSync(path, 4321, 4321)
        system('setfacl', '-m', 'u:1234:rw', path)
        system('setfattr', '-n', 'user.origin', '-v', 'kept', path)
        const [before, { ino }] = [attributesOf(path), fs.statSync(path)]

        await replace(gateway, path)
        for (const each of paths) t.equal(fs.readFileSync(each, 'utf8'), 'new', way)
        t.same(attributesOf(path), before, way)
        t.same(fs.readdirSync(folder).sort(), names)
        t.equal(fs.statSync(path).ino !== ino, cp === 'GNU' && !other, 'renamed if it can be')
      }
    }
  })
}

t.test('a file does not gain its folder’s default ACL', async (t) => {
  const folder = scratchFolder(t)
  const path = join(folder, 'private')
  fs.writeFileSync(path, 'the old', { mode: 0o640 })
  system('setfacl', '-d', '-m', 'u:1234:r', folder)
  const before = attributesOf(path)
  await WAYS.write_file(gnu, path)
  t.same(attributesOf(path), before)
})

t.test('edits at once through two hard links lose nothing', async (t) => {
  const folder = scratchFolder(t)
  const paths = [join(folder, 'one'), join(folder, 'two')]
  const numbers = Array.from({ length: 20 }, (_, index) => index)
  fs.writeFileSync(paths[0], numbers.map((each) => `<${each}>`).join(''))
  fs.linkSync(...paths)
  const edit = (each) => {
    const edits = [{ oldText: `<${each}>`, newText: `${each},` }]
    return gnu.call('edit_file', { path: paths[each % 2], edits })
  }
  await Promise.all(numbers.map(edit))
  t.equal(fs.readFileSync(paths[1], 'utf8'), `${numbers.join(',')},`)
})

t.test('a file with hard links is no secret while it is being written', async (t) => {
  const path = join(scratchFolder(t), 'one')
  fs.writeFileSync(path, 'plain')
  fs.linkSync(path, `${path}-too`)
  const journal = new WriteJournal({ folder: join(gnu.home, '.gangway/writes'), owner: 'another' })
  const entry = journal.add(path)
  t.has(await gnu.call('read_file', { path }), { content: 'plain' })
  journal.remove(entry)
})

t.test('a disk that fills during a write in place leaves the old content', async (t) => {
  const folder = join(scratchFolder(t), 'disk')
  smallDisk(t, folder, 5)
  const path = join(folder, 'file')
  fs.writeFileSync(path, 'the old')
  fs.linkSync(path, join(folder, 'other'))
  const content = 'x'.repeat(3_000_000)
  t.match(await gnu.fail('write_file', { path, content, ifExists }), /^DISK_FULL/)
  t.equal(fs.readFileSync(path, 'utf8'), 'the old')
  t.same(fs.readdirSync(folder).sort(), ['file', 'other'])
})
