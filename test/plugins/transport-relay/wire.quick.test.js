import assert from 'node:assert/strict'
import { once } from 'node:events'
import { buffer } from 'node:stream/consumers'
import fc from 'fast-check'
import t from 'tap'
import { WebSocketServer } from 'ws'
import { parseRelayUrl } from '#plugins/transport-relay/gateway/relay-url.js'
import { dial } from '#plugins/transport-relay/wire/dial.js'
import { FromGateway, FromRelay, parseFrame } from '#plugins/transport-relay/wire/frames.js'
import { Identity, claimFault } from '#plugins/transport-relay/wire/identity.js'
import { SOCKET_OPTIONS } from '#plugins/transport-relay/wire/limits.js'
import { parsePath, pathOf } from '#plugins/transport-relay/wire/paths.js'
import { SocketStream } from '#plugins/transport-relay/wire/socket-stream.js'

const settings = { seed: 7, numRuns: 200 }
const holds = (name, ...parts) =>
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(...parts), settings)))
const hex = (bytes) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((it) => Buffer.from(it).toString('hex'))
const frame = (type, fields) =>
  fc.record({ type: fc.constant(type), ...fields }, { noNullPrototype: true })
const encode = (value) => Buffer.from(JSON.stringify(value))

const fromGateway = fc.oneof(
  frame('claim', { publicKey: hex(32), signature: hex(64) }),
  frame('decline', { ticket: hex(32), reason: fc.constantFrom('unknown', 'busy', 'offline') }),
)
const fromRelay = fc.oneof(
  frame('challenge', { nonce: hex(32) }),
  frame('registered'),
  frame('call', { ticket: hex(32), purpose: fc.constantFrom('link', 'enrol', 'download', 'http') }),
)
const anyFrame = fc.oneof(
  fc.tuple(fromGateway, fc.constant(FromGateway), fc.constant(FromRelay)),
  fc.tuple(fromRelay, fc.constant(FromRelay), fc.constant(FromGateway)),
)

holds('a frame is read only as text, and only in its own direction', anyFrame, (sample) => {
  const [sent, own, opposite] = sample
  assert.deepEqual(parseFrame(own, encode(sent), false), sent)
  assert.equal(parseFrame(own, encode(sent), true), undefined)
  assert.equal(parseFrame(opposite, encode(sent), false), undefined)
})

holds('a frame may gain fields, up to the limit on its size', anyFrame, ([sent, schema]) => {
  assert.ok(parseFrame(schema, encode({ ...sent, later: true }), false))
  assert.equal(parseFrame(schema, encode({ ...sent, later: 'x'.repeat(1024) }), false), undefined)
})

holds(
  'a frame that is cut short, or has a field spoiled, is refused',
  anyFrame,
  fc.nat(),
  fc.jsonValue(),
  ([sent, schema], at, junk) => {
    const bytes = encode(sent)
    const field = Object.keys(sent)[at % Object.keys(sent).length]
    assert.equal(parseFrame(schema, bytes.subarray(0, at % bytes.length), false), undefined)
    for (const spoiled of [junk, undefined, `${sent[field]}\n`, [sent[field]]])
      assert.equal(parseFrame(schema, encode({ ...sent, [field]: spoiled }), false), undefined)
  },
)

holds(
  'random bytes and random JSON are not frames',
  fc.oneof(fc.uint8Array().map(Buffer.from), fc.jsonValue().map(encode)),
  (bytes) => {
    for (const schema of [FromGateway, FromRelay])
      assert.equal(parseFrame(schema, bytes, false), undefined)
  },
)

holds(
  'a claim holds for one id, one challenge and one relay key, and not with a bit changed',
  fc.string(),
  hex(32),
  fc.constantFrom('publicKey', 'signature', 'keyProof'),
  fc.nat(255),
  (secret, nonce, field, bit) => {
    const identity = new Identity(secret)
    const claim = identity.claim(nonce, 'key')
    const terms = { id: identity.id, nonce, relayKeys: ['older key', 'key'] }
    assert.equal(claimFault(claim, terms), undefined)
    assert.equal(claimFault(claim, { ...terms, relayKeys: ['other'] }), 'wrongKey')
    assert.equal(claimFault(identity.claim(nonce), terms), 'wrongKey')
    // One who has the relay's key still cannot claim another's id, or repeat a claim.
    const stranger = new Identity(`${secret}0`)
    for (const other of [{ nonce: `${nonce}0` }, { id: stranger.id }]) {
      const { keyProof } = (other.id ? stranger : identity).claim(other.nonce ?? nonce, 'key')
      assert.equal(claimFault({ ...claim, keyProof }, { ...terms, ...other }), 'wrongSignature')
    }

    const bytes = Buffer.from(claim[field], 'hex')
    bytes[bit >> 3] ^= 1 << (bit & 7)
    assert.ok(claimFault({ ...claim, [field]: bytes.toString('hex') }, terms))
  },
)

t.test('the id that a key gives never changes, for it is in published URLs', async (t) => {
  t.equal(new Identity('a fixed secret').id, 'ee190b6bd3d5fcdb2cde3fa3837953e5')
})

holds('a path is read back, and no more may follow it', hex(16), hex(32), (id, detail) => {
  for (const action of ['answer', 'link', 'download']) {
    assert.deepEqual(parsePath(pathOf(action, id, detail)), { action, id, detail })
    assert.equal(parsePath(pathOf(action, id)), undefined)
  }
  for (const ending of ['', '/', '?a=b'])
    assert.deepEqual(parsePath(pathOf('mcp', id) + ending), { action: 'mcp', id, detail: '' })
  for (const ending of ['0', '/../token', `/${detail}`, '%2f'])
    assert.equal(parsePath(pathOf('mcp', id) + ending), undefined)
  assert.equal(parsePath(pathOf('constructor', id)), undefined)
})

t.test('writes of any size cross in order, and the last arrives before the end', async (t) => {
  const server = new WebSocketServer({ ...SOCKET_OPTIONS, host: '127.0.0.1', port: 0 })
  t.teardown(() => server.close())
  await once(server, 'listening')
  const sizes = fc.array(fc.oneof(fc.nat(40), fc.nat(300_000), fc.constantFrom(65_536, 65_537)))
  const crosses = fc.asyncProperty(sizes, async (lengths) => {
    const received = new Promise((resolve) =>
      server.once('connection', (socket) => resolve(buffer(new SocketStream(socket)))),
    )
    const stream = await dial(`http://127.0.0.1:${server.address().port}`)
    const chunks = lengths.map((length, index) => Buffer.alloc(length, `${index} of these`))
    for (const chunk of chunks) stream.write(chunk)
    stream.end().resume()
    assert.ok((await received).equals(Buffer.concat(chunks)))
  })
  await t.resolves(fc.assert(crosses, { ...settings, numRuns: 40 }))
})

t.test('the relay’s URL may be typed in any usual way, but not as plain HTTP', async (t) => {
  for (const typed of ['https://r.example', ' https://R.example:443/ ', 'wss://r.example//'])
    t.equal(parseRelayUrl(typed), 'https://r.example')
  t.equal(parseRelayUrl('ws://localhost:1/relay/'), 'http://localhost:1/relay')
  t.throws(() => parseRelayUrl('http://r.example'), /plain HTTP/)
  for (const typed of ['r.example', 'r.example:443', 'https://me:secret@r.example', ''])
    t.throws(() => parseRelayUrl(typed), /address alone/)
})
