import { createHash } from 'node:crypto'
import { defineTool, GangwayError, takeWhatFits, Type } from 'gangway-mcp/plugin'
import { IfSha256, Path } from './inputs.js'
import { namingLookAlike, refuseLookAlike } from './look-alike-paths.js'
import { Encoding, FilePage, readPage } from './read-page.js'

export const readFile = defineTool({
  name: 'read_file',
  title: 'Read a file',
  description:
    'Reads a file on the computer, a page at a time: continue from nextOffset or nextLine. An image comes back as an image, ' +
    'other binary data as base64. Files that hold secrets are refused.',
  effect: 'read',
  input: Type.Object({
    path: Path,
    offset: Type.Optional(Type.Integer({ minimum: 0, maximum: 2 ** 50, description: 'In bytes.' })),
    maxBytes: Type.Optional(Type.Integer({ minimum: 1 })),
    tailLines: Type.Optional(Type.Integer({ minimum: 1, description: 'Only the last lines.' })),
    startLine: Type.Optional(Type.Integer({ minimum: 1 })),
    lineCount: Type.Optional(Type.Integer({ minimum: 1 })),
    encoding: Type.Optional(Encoding),
  }),
  output: FilePage,
  run: (input, context) => namingLookAlike(context.computer, input.path, readPage(input, context)),
})

export const writeFile = defineTool({
  name: 'write_file',
  title: 'Write a file',
  description:
    'Writes a file on the computer, making its folders. An existing file is left alone unless ifExists says otherwise.',
  effect: 'control',
  input: Type.Object({
    path: Path,
    content: Type.String(),
    encoding: Type.Optional(Encoding),
    ifExists: Type.Enum(['fail', 'overwrite', 'append'], { default: 'fail' }),
    ifSha256: IfSha256,
  }),
  output: Type.Object({
    path: Type.String(),
    bytes: Type.Integer({ description: 'Written by this call.' }),
    sha256: Type.String({ description: 'Of those bytes.' }),
  }),
  async run({ path, content, encoding, ifSha256, ...input }, { computer }) {
    const data = encoding === 'base64' ? decodeBase64(content) : Buffer.from(content)
    // Whoever names the file's hash knows that it exists, and means to replace it.
    const ifExists = ifSha256 && input.ifExists === 'fail' ? 'overwrite' : input.ifExists
    await refuseLookAlike(computer, path)
    const written = await computer.files.write(path, data, { ifExists, ifSha256 })
    return {
      ...written,
      bytes: data.length,
      sha256: createHash('sha256').update(data).digest('hex'),
    }
  },
})

export const listDir = defineTool({
  name: 'list_dir',
  title: 'List a folder',
  description:
    'Lists a folder on the computer by name, with sizes and modification times. Links, and folders named in skip, are not entered.',
  effect: 'read',
  input: Type.Object({
    path: Path,
    depth: Type.Integer({ minimum: 1, maximum: 20, default: 1 }),
    limit: Type.Integer({ minimum: 1, maximum: 1000, default: 200 }),
    cursor: Type.Optional(Type.String({ minLength: 1 })),
    skip: Type.Array(Type.String(), { maxItems: 100, default: ['.git', 'node_modules'] }),
  }),
  output: Type.Object({
    path: Type.String(),
    entries: Type.Array(
      Type.Object({
        name: Type.String(),
        type: Type.Enum(['file', 'folder', 'link', 'other']),
        size: Type.Integer(),
        modifiedAt: Type.String(),
        target: Type.Optional(Type.String()),
        unreadable: Type.Optional(Type.Boolean()),
        skipped: Type.Optional(Type.Boolean()),
      }),
    ),
    total: Type.Integer(),
    nextCursor: Type.Optional(Type.String()),
  }),
  async run({ path, depth, limit, cursor, skip }, { computer }) {
    const listed = computer.files.list(path, { depth, limit, after: cursor, skip, guarded: true })
    const { next, ...listing } = await namingLookAlike(computer, path, listed)
    const entries = takeWhatFits(listing.entries, 9000)
    const nextCursor = entries.length < listing.entries.length ? entries.at(-1)?.name : next
    return { ...listing, entries, nextCursor }
  },
})

/** Node's decoder skips what it does not understand, which would write the wrong bytes. */
function decodeBase64(text: string): Buffer {
  const compact = text.replace(/\s/g, '').replace(/={1,2}$/, '')
  if (!/[^\w+/-]/.test(compact) && compact.length % 4 !== 1) return Buffer.from(compact, 'base64')
  const fix = 'Encode it, or leave encoding out to write it as text.'
  throw new GangwayError('INVALID_ARGUMENTS', 'content is not base64, so nothing was written.', fix)
}
