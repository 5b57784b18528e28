// File contents crossing the link, through a real helper.
import { createHash, randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { PassThrough, Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { startTestGateway } from 'gangway-mcp/testing'
import fc from 'fast-check'
import t from 'tap'
import { readMessage } from '#protocol/wire.js'
import { until } from '#fixtures/processes.js'

const gateway = await startTestGateway({ plugins: {} })
t.teardown(() => gateway.close())
const { computer, home } = gateway
const { files } = computer
const at = (name) => join(home, name)
const sha256 = (data) => createHash('sha256').update(data).digest('hex')
const staged = () => fs.readdirSync(home).filter((name) => name.endsWith('.tmp'))
const content = randomBytes(12_000_000)

t.test('lines and raw bytes come apart, wherever the chunks are cut', async (t) => {
  const part = fc.oneof(fc.string({ unit: 'binary' }), fc.uint8Array({ minLength: 1 }))
  const property = fc.asyncProperty(
    fc.array(part),
    fc.integer({ min: 1, max: 40 }),
    async (parts, size) => {
      const texts = parts.filter((each) => typeof each === 'string')
      const frames = parts.flatMap((each) =>
        typeof each === 'string' ? [`${JSON.stringify(each)}\n`] : [`${each.length}\n`, each],
      )
      const whole = Buffer.concat([...frames, '0\n'].map((each) => Buffer.from(each)))
      const chunks = Array.from({ length: Math.ceil(whole.length / size) }, (_, index) =>
        whole.subarray(index * size, (index + 1) * size),
      )
      const [lines, sink] = [[], new PassThrough({ highWaterMark: 4 })]
      readMessage(
        Readable.from(chunks),
        (line) => lines.push(JSON.parse(line)),
        () => sink,
      )
      const raw = await buffer(sink)
      return (
        raw.equals(Buffer.concat(parts.filter((each) => typeof each !== 'string'))) &&
        JSON.stringify(lines) === JSON.stringify(texts)
      )
    },
  )
  await t.resolves(fc.assert(property, { seed: 3, numRuns: 200 }))
})

t.test('a file crosses both ways, whole or in a range', async (t) => {
  const promised = { size: content.length, sha256: sha256(content) }
  t.same(await files.writeStream('big', Readable.from([content]), promised), {
    path: at('big'),
    bytes: promised.size,
    sha256: promised.sha256,
  })
  const whole = await files.readStream('big')
  t.equal(whole.size, content.length)
  t.ok((await buffer(whole.stream)).equals(content))
  const part = await files.readStream('big', { offset: content.length - 5, length: 99 })
  t.same(await buffer(part.stream), content.subarray(-5))
  t.equal(part.version, whole.version)
  await files.writeStream('empty', Readable.from([]))
  t.equal((await buffer((await files.readStream('empty')).stream)).length, 0)
})

t.test('a stream is refused as a read or a write is', async (t) => {
  fs.writeFileSync(at('.env'), 'KEY=1')
  await t.rejects(files.readStream('.env', { guarded: true }), { code: 'FORBIDDEN' })
  await t.rejects(files.readStream('absent'), { code: 'NOT_FOUND' })
  const endless = new Readable({ read: () => endless.push(content) })
  await t.rejects(files.writeStream('big', endless), { code: 'FILE_EXISTS' })
})

t.test('a reader that stalls holds up nobody, and learns that the file changed', async (t) => {
  fs.writeFileSync(at('changing'), content)
  const stalled = await files.readStream('changing')
  t.ok((await files.read('big', { maxBytes: content.length })).data.equals(content))
  t.ok(stalled.stream.readableLength + stalled.stream.writableLength < 3_000_000)
  fs.appendFileSync(at('changing'), 'more')
  await t.rejects(buffer(stalled.stream), { code: 'FILE_CHANGED' })
  const again = await files.readStream('changing')
  t.not(again.version, stalled.version)

  again.stream.destroy()
  const helper = Number((await computer.exec(['sh', '-c', 'echo $PPID'])).stdout)
  const isOpen = () =>
    fs
      .readdirSync(`/proc/${helper}/fd`)
      .some(
        (fd) =>
          fs.statSync(`/proc/${helper}/fd/${fd}`, { throwIfNoEntry: false })?.ino ===
          fs.statSync(at('changing')).ino,
      )
  await until(() => !isOpen(), 'the helper to close the file')
})

t.test('a write that is cut, cancelled or not as promised changes nothing', async (t) => {
  for (const ifExists of ['overwrite', 'append']) {
    fs.writeFileSync(at('kept'), 'old')
    const hasBegun = () => staged().length > 0 || fs.statSync(at('kept')).size > 3
    const interrupt = async (stop, expected) => {
      const [source, control] = [new PassThrough(), new AbortController()]
      const writing = files.writeStream('kept', source, { ifExists, signal: control.signal })
      source.write(content.subarray(0, 200_000))
      await until(hasBegun)
      stop(source, control)
      await t.rejects(writing, expected)
    }
    await interrupt((source) => source.destroy(new Error('The phone left')), /The phone left/)
    await interrupt((source) => source.destroy(), { code: 'ERR_STREAM_PREMATURE_CLOSE' })
    await interrupt((_, control) => control.abort(), { code: 'CANCELLED' })
    for (const promised of [{ size: 2 }, { size: 9 }, { sha256: sha256('other') }]) {
      const writing = files.writeStream('kept', Readable.from(['new']), { ifExists, ...promised })
      await t.rejects(writing, /size or hash/)
    }
    t.same([fs.readFileSync(at('kept'), 'utf8'), staged()], ['old', []], ifExists)
  }
})

t.test('of writes that expect the same hash, only one succeeds', async (t) => {
  fs.writeFileSync(at('shared'), 'first')
  const ifSha256 = sha256('first')
  const writes = await Promise.allSettled(
    ['a', 'b', 'c'].map((text) => files.write('shared', text, { ifSha256 })),
  )
  t.same(writes.map(({ reason }) => reason?.code).sort(), [
    'FILE_CHANGED',
    'FILE_CHANGED',
    undefined,
  ])
  await t.rejects(files.write('shared', 'x', { ifSha256, ifExists: 'append' }), /has changed/)
  await t.rejects(files.write('never/was', 'x', { ifSha256 }), /has gone/)
  t.notOk(fs.existsSync(at('never')))
})

t.test('when the helper dies, neither direction looks complete', async (t) => {
  const { stream } = await files.readStream('big')
  const source = new PassThrough()
  const writing = t.rejects(files.writeStream('unfinished', source))
  source.write('start')
  await until(() => staged().length > 0)
  await computer.exec(['sh', '-c', 'kill $PPID']).catch(() => {})
  await t.rejects(buffer(stream))
  await writing
  t.same([fs.existsSync(at('unfinished')), staged()], [false, []])
})
