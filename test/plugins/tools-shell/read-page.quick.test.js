import fc from 'fast-check'
import t from 'tap'
import { readPage } from '#plugins/tools-shell/read-page.js'

const settings = { seed: 6, numRuns: 300 }
const text = fc.string({
  unit: fc.constantFrom('a', '\n', '\r', '\0', '"', 'é', '测', '😀'),
  size: 'medium',
})

function fileOf(bytes) {
  const read = async (path, { offset: asked = 0, maxBytes }) => {
    const offset = asked < 0 ? Math.max(0, bytes.length + asked) : asked
    return { path, size: bytes.length, offset, data: bytes.subarray(offset, offset + maxBytes) }
  }
  return (request) => readPage({ path: 'file', ...request }, { computer: { files: { read } } })
}

async function pagesOf(bytes, request) {
  const pages = [await fileOf(bytes)(request)]
  for (let offset; (offset = pages.at(-1).nextOffset) !== undefined;)
    pages.push(await fileOf(bytes)({ ...request, offset }))
  return pages
}

t.test('pages of any size add up to any file', async (t) => {
  const files = fc.uint8Array({ size: 'medium' }).map((bytes) => Buffer.from(bytes))
  const encodings = fc.constantFrom(undefined, 'base64')
  const property = fc.asyncProperty(
    files,
    fc.integer({ min: 1, max: 40 }),
    encodings,
    async (bytes, maxBytes, encoding) => {
      const pages = await pagesOf(bytes, { maxBytes, encoding })
      return Buffer.concat(pages.map((page) => Buffer.from(page.content, page.encoding))).equals(
        bytes,
      )
    },
  )
  await t.resolves(fc.assert(property, settings))
})

t.test('pages of text stay text, and fit a result', async (t) => {
  const sizes = fc.oneof(
    fc.record({ times: fc.constant(1), maxBytes: fc.integer({ min: 1, max: 9 }) }),
    fc.record({ times: fc.constant(500) }),
  )
  const property = fc.asyncProperty(text, sizes, async (unit, { times, maxBytes }) => {
    const pages = await pagesOf(Buffer.from(unit.repeat(times)), { maxBytes })
    const fits = pages.every((page) => JSON.stringify(page).length < 35_000)
    return fits && pages.map(({ content }) => content).join('') === unit.repeat(times)
  })
  await t.resolves(fc.assert(property, settings))
})

t.test('tailLines gives what tail gives, or else its end with a note', async (t) => {
  const counts = fc.integer({ min: 1, max: 12 })
  const property = fc.asyncProperty(
    text,
    counts,
    fc.integer({ min: 1, max: 200 }),
    async (whole, tailLines, maxBytes) => {
      const wanted = (whole.match(/[^\n]*\n|[^\n]+/g) ?? []).slice(-tailLines).join('')
      const { content, note, offset } = await fileOf(Buffer.from(whole))({ tailLines, maxBytes })
      const isPlaced = offset + Buffer.byteLength(content) === Buffer.byteLength(whole)
      return isPlaced && (note ? wanted.endsWith(content) : content === wanted)
    },
  )
  await t.resolves(fc.assert(property, settings))
})

t.test('last lines that are not UTF-8 say that they were altered', async (t) => {
  const read = fileOf(Buffer.from('one\ncaf\xe9\n', 'latin1'))
  const tail = (encoding) => read({ tailLines: 1, encoding })
  t.match(await tail(), { content: 'caf�\n', note: /not UTF-8/ })
  t.equal((await tail('base64')).note, undefined)
})
