import { defineTool, GangwayError, MAX_RESULT_CHARS, MAX_WAIT_MS, Type } from 'gangway-mcp/plugin'
import { Path } from '../inputs.js'
import { namingLookAlike } from '../look-alike-paths.js'
import type { Match } from './search.program.js'
import type { Searches } from './searches.js'

const DEFAULT_LIMIT = 100
const DEFAULT_TIMEOUT_MS = 20_000
/** Leaves room for a cursor, which holds a path. */
const MAX_CHARS = MAX_RESULT_CHARS - 6000

const Lines = Type.Optional(Type.Array(Type.String()))

export const searchFiles = (searches: Searches) =>
  defineTool({
    name: 'search_files',
    title: 'Search files',
    description:
      'Finds lines that match a ripgrep regex or, with no pattern, files. Skips what .gitignore names, binary files and secrets.',
    effect: 'read',
    input: Type.Object({
      path: Path,
      pattern: Type.Optional(Type.String({ minLength: 1, maxLength: 10_000 })),
      glob: Type.Optional(
        Type.String({ minLength: 1, maxLength: 500, description: 'Such as *.ts' }),
      ),
      literal: Type.Boolean({ default: false }),
      ignoreCase: Type.Boolean({ default: false }),
      includeIgnored: Type.Optional(Type.Boolean()),
      context: Type.Integer({ minimum: 0, maximum: 20, default: 0 }),
      limit: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000 })),
      cursor: Type.Optional(Type.String({ minLength: 1 })),
      timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_WAIT_MS })),
    }),
    output: Type.Object({
      matches: Type.Array(
        Type.Object({
          path: Type.String(),
          line: Type.Optional(Type.Integer()),
          text: Type.Optional(Type.String()),
          before: Lines,
          after: Lines,
        }),
      ),
      nextCursor: Type.Optional(Type.String({ description: 'There are more matches.' })),
      note: Type.Optional(Type.String()),
    }),
    async run(
      { cursor, limit = DEFAULT_LIMIT, timeoutMs = DEFAULT_TIMEOUT_MS, ...input },
      context,
    ) {
      const after = cursor === undefined ? undefined : parseCursor(cursor)
      const request = { ...input, limit, timeoutMs, after, maxChars: MAX_CHARS }
      const found = searches.run(request, context)
      const { matches, more, skippedSome } = await namingLookAlike(
        context.computer,
        input.path,
        found,
      )
      const last = more ? matches.at(-1) : undefined
      return {
        matches,
        nextCursor: last && `${last.line ?? 0}:${last.path}`,
        note: skippedSome ? 'Some files or folders could not be opened.' : undefined,
      }
    },
  })

function parseCursor(cursor: string): Match {
  const [, line, path] = /^(\d+):(\/.*)$/s.exec(cursor) ?? []
  if (path !== undefined) return { path, line: Number(line) }
  const fix = 'Pass the nextCursor of the last page, or leave it out.'
  throw new GangwayError('INVALID_ARGUMENTS', 'cursor is not one that search_files gave.', fix)
}
