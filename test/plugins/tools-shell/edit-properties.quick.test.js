import assert from 'node:assert/strict'
import { applyPatch } from 'diff'
import fc from 'fast-check'
import t from 'tap'
import { applyEdits } from '#plugins/tools-shell/edit/apply.js'
import { diffOf } from '#plugins/tools-shell/edit/diff.js'

const settings = { seed: 16, numRuns: 500 }
const textOf = (units, constraints) =>
  fc.string({ unit: fc.constantFrom(...units), ...constraints })
const WORDS = ['a', 'b', ' ', '\t', 'é', '“', '😀', '$&', '$1', '\\']

t.test('an edit changes no other byte, whatever but NUL the rest of the file holds', async (t) => {
  const awkward = ['\r\n', '\n', '\r', '\xef\xbb\xbf', '\xe9', '\xc3', '\xf0\x9f', ' \t']
  const noise = fc
    .array(
      fc.oneof(
        fc.constantFrom(...awkward).map((text) => Buffer.from(text, 'latin1')),
        fc.uint8Array({ min: 1 }),
      ),
    )
    .map((parts) => Buffer.concat(parts))
  const part = fc.record({ noise, old: textOf(WORDS), fresh: textOf(WORDS) })
  const property = fc.asyncProperty(
    noise,
    fc.array(part, { minLength: 1 }),
    fc.boolean(),
    async (first, parts, backwards) => {
      const edits = parts.map(({ old, fresh }, index) => ({
        oldText: `«${index}:${old}»`,
        newText: fresh,
      }))
      const fileWith = (field) =>
        Buffer.concat([
          Buffer.from('plain'),
          first,
          ...parts.flatMap((each, index) => [Buffer.from(edits[index][field]), each.noise]),
        ])
      const { content } = await applyEdits(
        fileWith('oldText'),
        backwards ? edits.toReversed() : edits,
      )
      assert.deepEqual(content, fileWith('newText'))
    },
  )
  await t.resolves(fc.assert(property, settings))
})

const lines = (constraints) => textOf(['a', 'b', 'c', 'é', '\n', '\n'], constraints)
const batches = fc.tuple(
  lines({ minLength: 1, maxLength: 300, size: 'max' }),
  fc.array(fc.tuple(fc.nat(), fc.integer({ min: 1, max: 6 }), lines({ maxLength: 6 })), {
    maxLength: 4,
  }),
)

/** Edits that apply, each to the result of the last, and what plain string replacement makes of them. */
function editsFor([original, picks]) {
  let expected = original
  const edits = []
  for (const [position, length, newText] of picks) {
    const start = position % expected.length
    const oldText = expected.slice(start, start + length)
    if (!oldText) break
    edits.push({ oldText, newText, replaceAll: true })
    expected = expected.split(oldText).join(newText)
  }
  return { original, edits, expected }
}

t.test(
  'a batch equals plain replacement, and its diff turns the old file into the new',
  async (t) => {
    const property = fc.asyncProperty(
      batches.map(editsFor),
      async ({ original, edits, expected }) => {
        const { content, changes } = await applyEdits(Buffer.from(original), edits)
        assert.equal(content.toString(), expected)
        const diff = diffOf(Buffer.from(original), content, changes)
        fc.pre(!diff.includes('is cut'))
        assert.equal(applyPatch(original, diff), expected)
      },
    )
    await t.resolves(fc.assert(property, settings))
  },
)

t.test('edits given with LF do to a CRLF file what they do to an LF file', async (t) => {
  const crlf = (text) => text.replaceAll('\n', '\r\n')
  const property = fc.asyncProperty(batches.map(editsFor), async ({ original, edits }) => {
    const [edit] = edits
    fc.pre(edit !== undefined && original.includes('\n'))
    const { content } = await applyEdits(Buffer.from(crlf(original)), [edit])
    assert.equal(content.toString(), crlf(original.split(edit.oldText).join(edit.newText)))
  })
  await t.resolves(fc.assert(property, settings))
})
