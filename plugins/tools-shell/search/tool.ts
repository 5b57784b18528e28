import { pathToFileURL } from 'node:url'
import { Semaphore } from 'async-mutex'
import {
  defineTool,
  fixOnComputer,
  GangwayError,
  MAX_RESULT_CHARS,
  MAX_WAIT_MS,
  Type,
  type Check,
  type Computer,
} from 'gangway-mcp/plugin'
import { Path } from '../inputs.js'
import type { Found, Match, Search } from './search.program.js'

const PROGRAM = new URL('./search.program.cjs', import.meta.url)
const DEFAULT_LIMIT = 100
const DEFAULT_TIMEOUT_MS = 20_000
const ANSWER_MS = 5000
const SEARCHES_AT_ONCE = 4
/** Leaves room for a cursor, which holds a path. */
const MAX_CHARS = MAX_RESULT_CHARS - 6000

/** Where the gateway's own ripgrep lies, on each computer that needed it. */
const supplied = new Map<string, string>()
/** Each search takes all of a computer's cores, so a token's searches there take turns. */
const turns = new Map<string, Semaphore>()

const Lines = Type.Optional(Type.Array(Type.String()))

export const searchFiles = defineTool({
  name: 'search_files',
  title: 'Search files',
  description:
    'Finds lines that match a ripgrep regex or, with no pattern, files. Skips what .gitignore names, binary files and secrets.',
  effect: 'read',
  input: Type.Object({
    path: Path,
    pattern: Type.Optional(Type.String({ minLength: 1, maxLength: 10_000 })),
    glob: Type.Optional(Type.String({ minLength: 1, maxLength: 500, description: 'Such as *.ts' })),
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
  async run({ cursor, limit = DEFAULT_LIMIT, timeoutMs = DEFAULT_TIMEOUT_MS, ...input }, context) {
    const after = cursor === undefined ? undefined : parseCursor(cursor)
    const request = { ...input, limit, timeoutMs, after, maxChars: MAX_CHARS }
    const { computer, caller } = context
    const key = `${caller.id} ${computer.name}`
    const turn = turns.get(key) ?? new Semaphore(SEARCHES_AT_ONCE)
    turns.set(key, turn)
    const { matches, more, skippedSome } = await turn.runExclusive(() => search(computer, request))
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

async function search(computer: Computer, request: Search): Promise<Found> {
  const attempt = () =>
    computer.run<Found>(
      PROGRAM,
      { ...request, supplied: supplied.get(computer.name) },
      { timeoutMs: request.timeoutMs + ANSWER_MS },
    )
  try {
    return await attempt()
  } catch (error) {
    if (!(error instanceof GangwayError) || error.code !== 'PROGRAM_MISSING') throw error
    const own = await ownRipgrepFor(computer)
    if (!own) throw new GangwayError(error.code, error.problem, await installAdvice(computer))
    supplied.set(computer.name, await computer.upload(own))
    return attempt()
  }
}

/** The gateway's own binary, if the computer is of its kind. */
async function ownRipgrepFor(computer: Computer): Promise<URL | undefined> {
  const { platform, arch } = await computer.facts()
  if (platform !== process.platform || arch !== process.arch) return undefined
  // The binary is an optional dependency of this package, which throws without it.
  const own = await import('@vscode/ripgrep').catch(() => undefined)
  return own && pathToFileURL(own.rgPath)
}

async function installAdvice(computer: Computer): Promise<string> {
  const isMac = (await computer.facts()).platform === 'darwin'
  return fixOnComputer(isMac ? 'brew install ripgrep' : 'sudo apt-get install -y ripgrep')
}

/** Says nothing unless `search_files` would fail. */
export async function ripgrepCheck(computer: Computer): Promise<Check[]> {
  if (await ownRipgrepFor(computer)) return []
  if ((await computer.exec(['sh', '-c', 'command -v rg'])).exitCode === 0) return []
  const detail = 'rg is not installed, and search_files needs it.'
  return [
    { name: 'ripgrep', ok: false, optional: true, detail, fix: await installAdvice(computer) },
  ]
}
