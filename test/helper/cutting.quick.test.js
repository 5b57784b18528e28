import { deepEqual, equal, ok } from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { linesBackwards } from '#helper/files/backwards.js'
import { Capture, cutBoth } from '#helper/commands/capture.js'
import { jsonSize } from '#protocol/text.js'

const settings = { seed: 2, numRuns: 500 }
const unit = fc.constantFrom('a', 'b', '\n', '\0', '"', 'é', '≤', '😀')
const text = fc.string({ unit, maxLength: 600, size: 'max' })
const between = (min, max) => fc.integer({ min, max })

function captured(bytes, limit, chunkBytes) {
  const capture = new Capture(limit)
  for (let at = 0; at < bytes.length; at += chunkBytes) {
    const chunk = Buffer.from(bytes.subarray(at, at + chunkBytes))
    capture.add(chunk)
    chunk.fill(0x21) // The helper reuses its buffer.
  }
  return capture
}

t.test('reading backwards finds the lines that splitting does, at any chunk size', async (t) => {
  const property = fc.property(
    text,
    between(1, 50),
    between(0, 40),
    (whole, chunkBytes, maxLineBytes) => {
      const bytes = Buffer.from(whole)
      const read = (position, length) => bytes.subarray(position, position + length)
      let offset = 0
      const expected = whole.split('\n').map((line) => {
        const { length } = Buffer.from(line)
        offset += length + 1
        return {
          offset: offset - length - 1,
          length,
          bytes: length > maxLineBytes ? undefined : Buffer.from(line),
        }
      })
      const lines = [...linesBackwards(read, bytes.length, { chunkBytes, maxLineBytes })]
      deepEqual(lines.filter(Boolean).reverse(), expected)
    },
  )
  t.doesNotThrow(() => fc.assert(property, settings))
})

t.test('cut output fits, is a true start and end, and counts what it left out', async (t) => {
  const property = fc.property(
    text,
    between(60, 900),
    between(1, 1000),
    (whole, budget, chunkBytes) => {
      const bytes = Buffer.from(whole)
      const { text, omittedBytes } = captured(bytes, budget, chunkBytes).cut(budget)
      ok(jsonSize(text) <= budget)
      if (omittedBytes === 0) return equal(text, whole)
      const [head, tail] = text.split(`\n[… ${omittedBytes} bytes omitted …]\n`)
      ok(whole.startsWith(head) && whole.endsWith(tail))
      equal(Buffer.byteLength(head + tail) + omittedBytes, bytes.length)
    },
  )
  t.doesNotThrow(() => fc.assert(property, settings))
})

t.test('two streams of any bytes share one budget', async (t) => {
  const bytes = fc.uint8Array({ maxLength: 600, size: 'max' }).map((each) => Buffer.from(each))
  const property = fc.property(bytes, bytes, between(120, 2000), (out, err, budget) => {
    const { stdout, stderr } = cutBoth(captured(out, budget, 7), captured(err, budget, 7), budget)
    ok(jsonSize(stdout + stderr) <= budget)
  })
  t.doesNotThrow(() => fc.assert(property, settings))
})
