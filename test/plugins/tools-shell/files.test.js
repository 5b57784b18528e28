import { execFileSync } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import sharp from 'sharp'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'

const gateway = await startGateway(t)
const at = (...names) => join(gateway.home, ...names)
const read = (path, more) => gateway.call('read_file', { path, ...more })
const write = (path, content, more) => gateway.call('write_file', { path, content, ...more })
const list = (path, more) => gateway.call('list_dir', { path, ...more })

async function readAll(path, more) {
  const parts = []
  for (let offset = 0; offset !== undefined;) {
    const { structuredContent: page, content } = await gateway.raw('read_file', {
      path,
      offset,
      ...more,
    })
    if (content[0].text.length >= 40_000 || page.cut) throw new Error('A page did not fit')
    parts.push(Buffer.from(page.content, page.encoding))
    offset = page.nextOffset
  }
  return parts
}

t.test('a written file is read back, by any spelling of its path', async (t) => {
  const content = '\uFEFFé ≤ 😀\r\n'
  const sha256 = createHash('sha256').update(content).digest('hex')
  const path = at('new/deep/a.txt')
  t.has(await write('new/deep/a.txt', content), { path, bytes: 16, sha256 })
  for (const spelling of [path, '~/new/deep/a.txt', 'new/../new/deep/a.txt']) {
    t.has(await read(spelling), {
      path,
      size: 16,
      content,
      encoding: 'utf8',
      nextOffset: undefined,
    })
  }
  t.equal((await read(path)).modifiedAt, fs.statSync(path).mtime.toISOString())
  t.same(fs.readdirSync(at('new/deep')), ['a.txt'], 'nothing is left beside it')
})

t.test('all 256 byte values round-trip as base64', async (t) => {
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, value) => value))
  const wrapped = bytes.toString('base64').replace(/.{76}/g, '$&\r\n')
  await write('bytes', wrapped, { encoding: 'base64' })
  t.same(fs.readFileSync(at('bytes')), bytes)
  t.has(await read('bytes'), { encoding: 'base64', content: bytes.toString('base64') })
  t.match(await read('bytes', { encoding: 'utf8' }), { encoding: 'utf8', note: /not UTF-8/ })
})

t.test('content that is not base64 writes nothing', async (t) => {
  const input = { path: 'bad', content: 'hello, world!', encoding: 'base64' }
  t.match(await gateway.fail('write_file', input), /^INVALID_ARGUMENTS: content is not base64/)
  t.notOk(fs.existsSync(at('bad')))
})

t.test('a file of 5 MB is written whole', async (t) => {
  const bytes = randomBytes(5_000_000)
  await write('large', bytes.toString('base64'), { encoding: 'base64' })
  t.ok(fs.readFileSync(at('large')).equals(bytes))
})

t.test('an existing file is left alone unless ifExists says otherwise', async (t) => {
  await write('kept', 'one')
  t.match(await gateway.fail('write_file', { path: 'kept', content: 'two' }), /^FILE_EXISTS: /)
  t.equal(fs.readFileSync(at('kept'), 'utf8'), 'one')
  t.has(await write('kept', ' two', { ifExists: 'append' }), { bytes: 4 })
  t.equal(fs.readFileSync(at('kept'), 'utf8'), 'one two')
  await write('kept', '', { ifExists: 'overwrite' })
  t.has(await read('kept'), { size: 0, content: '' })
})

t.test('of writers that race to make a file, one wins', async (t) => {
  const race = (content) => gateway.raw('write_file', { path: 'raced', content })
  const results = await Promise.all([...'abcdefgh'].map(race))
  t.equal(results.filter(({ isError }) => !isError).length, 1)
  const winner = 'abcdefgh'[results.findIndex(({ isError }) => !isError)]
  t.equal(fs.readFileSync(at('raced'), 'utf8'), winner)
})

t.test('an overwrite is atomic, keeps the mode and follows links', async (t) => {
  fs.writeFileSync(at('script'), 'old', { mode: 0o750 })
  fs.symlinkSync('script', at('hop'))
  fs.symlinkSync(at('hop'), at('shortcut'))
  const openedBefore = fs.openSync(at('script'))
  await write('shortcut', 'new', { ifExists: 'overwrite' })
  t.equal(fs.readFileSync(openedBefore, 'utf8'), 'old')
  t.equal(fs.readFileSync(at('script'), 'utf8'), 'new')
  t.equal(fs.statSync(at('script')).mode & 0o777, 0o750)
  t.ok(fs.lstatSync(at('shortcut')).isSymbolicLink())

  fs.symlinkSync('not-yet', at('dangling'))
  await write('dangling', 'made')
  t.equal(fs.readFileSync(at('not-yet'), 'utf8'), 'made')
})

t.test('pages of text, control characters and binary data fit, and add up', async (t) => {
  const files = {
    text: Buffer.from('a😀é测'.repeat(12_000)),
    controls: Buffer.from('\x01"\\'.repeat(12_000)),
    binary: randomBytes(80_000),
  }
  for (const [name, bytes] of Object.entries(files)) {
    fs.writeFileSync(at(name), bytes)
    const parts = await readAll(name)
    t.ok(parts.length > 1 && Buffer.concat(parts).equals(bytes), name)
  }
  t.has(await read('text', { offset: 1, maxBytes: 1 }), { content: '😀', nextOffset: 5 })
  t.has(await read('text', { offset: 10 ** 9 }), { content: '', nextOffset: undefined })
})

t.test('tailLines gives the last lines, even of a 10 GB file', async (t) => {
  fs.writeFileSync(at('log'), 'one\ntwo\nthree\n')
  t.has(await read('log', { tailLines: 2 }), { content: 'two\nthree\n', offset: 4 })
  t.has(await read('log', { tailLines: 9 }), { content: 'one\ntwo\nthree\n', note: undefined })
  fs.truncateSync(at('log'), 1e10)
  fs.appendFileSync(at('log'), '\nlast')
  t.has(await read('log', { tailLines: 1 }), { content: 'last' })
  t.match(await read('log', { tailLines: 2 }), { content: /\nlast$/, note: /do not all fit/ })
  const both = { path: 'log', tailLines: 1, offset: 0 }
  t.match(await gateway.fail('read_file', both), /^INVALID_ARGUMENTS: offset, tailLines and/)
})

t.test('files that misstate their size are read to their real end', async (t) => {
  for (const path of ['/proc/version', '/sys/devices/system/cpu/online']) {
    const content = fs.readFileSync(path, 'utf8')
    t.has(await read(path), { content, size: content.length, nextOffset: undefined }, path)
  }
})

t.test('an image comes back as an image, whatever its name', async (t) => {
  const picture = (side) =>
    sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } })
      .png()
      .toBuffer()
  const small = await picture(20)
  fs.writeFileSync(at('small.dat'), small)
  const { content, structuredContent } = await gateway.raw('read_file', { path: 'small.dat' })
  t.same(content[1], { type: 'image', mimeType: 'image/png', data: small.toString('base64') })
  t.has(structuredContent, { encoding: 'image', size: small.length })
  t.has(await read('small.dat', { encoding: 'base64' }), { content: small.toString('base64') })

  fs.writeFileSync(at('large.png'), await picture(600))
  const large = await gateway.raw('read_file', { path: 'large.png' })
  t.ok(Buffer.from(large.content[1].data, 'base64').length < 120_000)
  t.match(large.structuredContent.note, /smaller copy .*600×600/)

  fs.writeFileSync(at('torn.png'), small.subarray(0, 12))
  t.has(await read('torn.png'), { encoding: 'base64' })
})

t.test('what is not an ordinary file is refused by name', async (t) => {
  execFileSync('mkfifo', [at('fifo')])
  fs.symlinkSync('loop', at('loop'))
  const refusals = {
    fifo: /^INVALID_ARGUMENTS: .*is a pipe, socket or device/,
    '/dev/zero': /^INVALID_ARGUMENTS: .*is a pipe, socket or device/,
    '~': /^INVALID_ARGUMENTS: .*is a folder.*list_dir/,
    loop: /^INVALID_ARGUMENTS: .*link that cannot be followed/,
    'fifo/under': /^NOT_FOUND: .*lies under a file/,
    'a\0b': /^INVALID_ARGUMENTS: .*NUL/,
    ['x'.repeat(300)]: /^INVALID_ARGUMENTS: .*too long/,
  }
  for (const [path, refusal] of Object.entries(refusals)) {
    t.match(await gateway.fail('read_file', { path }), refusal)
    t.match(await gateway.fail('write_file', { path, content: '', ifExists: 'append' }), refusal)
  }
  t.match(await gateway.fail('write_file', { path: 'folder/', content: '' }), /names a folder/)
  t.match(await gateway.fail('read_file', { path: 'none' }), /^NOT_FOUND: .*none does not exist/)
  t.match(await gateway.fail('list_dir', { path: 'none' }), /^NOT_FOUND: /)
  t.match(await gateway.fail('list_dir', { path: 'fifo' }), /^NOT_FOUND: .*is not a folder/)
})

t.test('odd names are data', async (t) => {
  const names = ['$(touch pwned)', '-rf', `"it's"`, 'two\nlines', '*', '[a]', '~', ' 测试 ', 'a\\b']
  for (const name of names) {
    await write(`odd/${name}`, name)
    t.has(await read(`odd/${name}`), { content: name })
  }
  t.same(
    (await list('odd')).entries.map(({ name }) => name),
    names.toSorted(),
  )
  t.notOk(fs.existsSync(at('pwned')))
})

t.test('a name that is not UTF-8 is still listed, with what is under it', async (t) => {
  const folder = Buffer.concat([Buffer.from(at('légacy/caf')), Buffer.from([0xe9])])
  fs.mkdirSync(at('légacy'))
  fs.mkdirSync(folder)
  fs.writeFileSync(Buffer.concat([folder, Buffer.from('/menu')]), 'abc')
  t.has((await list('légacy', { depth: 2 })).entries, [
    { name: 'caf�', type: 'folder' },
    { name: 'caf�/menu', size: 3 },
  ])
  fs.rmSync(Buffer.concat([folder, Buffer.from('/menu')]))
  fs.rmdirSync(folder)
})

t.test('a listing gives types, goes as deep as asked, and enters no link', async (t) => {
  await write('tree/b/c/deep', 'x')
  await write('tree/a', 'four')
  fs.symlinkSync('.', at('tree/self'))
  const { entries, total } = await list('tree', { depth: 2 })
  t.has(entries, [
    { name: 'a', type: 'file', size: 4 },
    { name: 'b', type: 'folder' },
    { name: 'b/c', type: 'folder' },
    { name: 'self', type: 'link', target: '.' },
  ])
  t.equal(total, 4)
})

t.test('.git and node_modules are marked as skipped, unless skip says otherwise', async (t) => {
  for (const name of ['.git/HEAD', 'app/node_modules/a.js']) await write(`project/${name}`, '')
  const names = async (more) =>
    (await list('project', { depth: 3, ...more })).entries.map(({ name, skipped }) =>
      skipped ? `${name} (skipped)` : name,
    )
  t.same(await names(), ['.git (skipped)', 'app', 'app/node_modules (skipped)'])
  t.same(await names({ skip: ['app'] }), ['.git', '.git/HEAD', 'app (skipped)'])
  t.equal((await names({ skip: [] })).length, 5)
  t.has((await list('project/.git')).entries, [{ name: 'HEAD' }])
})

t.test('a sender cannot give an upload a name that starts with a dot', async (t) => {
  await write('drop/first', '')
  const send = (url) => fetch(url, { method: 'PUT', body: 'x' })
  const { url } = await gateway.call('request_file', { path: 'drop' })
  for (const name of ['.bash_profile', 'a/.npmrc', 'a\\.npmrc', '\u202E.profile', '\n.profile']) {
    const response = await send(`${url}?name=${encodeURIComponent(name)}`)
    t.match(await response.json(), { code: 'INVALID_ARGUMENTS', message: /starts with a dot/ })
  }
  t.equal((await send(`${url}bash_profile`)).status, 201)

  await send((await gateway.call('request_file', { path: 'drop/.chosen' })).url + '.other')
  await write('.vimrc', 'set number')
  await write('.inputrc', '')
  await gateway.call('copy_file', { from: '.inputrc', to: 'drop' })
  for (const to of ['drop', 'drop/vimrc']) await gateway.cli('cp', at('.vimrc'), `bots:${to}`)
  t.same(
    fs.readdirSync(at('drop')).sort(),
    ['.chosen', '.inputrc', '.vimrc', 'bash_profile', 'first', 'vimrc'],
    'but the caller can',
  )
})

t.test('pages of a large folder fit, and miss nothing while it changes', async (t) => {
  const names = Array.from({ length: 600 }, (_, index) => String(index).padStart(200, '0'))
  fs.mkdirSync(at('many'))
  for (const name of names) fs.writeFileSync(at('many', name), '')
  const seen = []
  let cursor
  do {
    const page = await list('many', { limit: 1000, cursor })
    t.ok(JSON.stringify(page).length < 40_000 && !page.cut)
    seen.push(...page.entries.map(({ name }) => name))
    fs.rmSync(at('many', page.entries[0].name))
    cursor = page.nextCursor
  } while (cursor)
  t.same(seen, names)
  t.match(await list('many', { limit: 2 }), { entries: { length: 2 }, nextCursor: names[2] })
})
