// A search has two steps. ripgrep names the matching files, on all cores and in any order. Then it reads
// the first of them in sorted order, until the page is full. So pages are stable, and little is kept.
import { existsSync, realpathSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { runInNewContext } from 'node:vm'
import { defineProgram, GangwayError, type ProgramContext } from 'gangway-mcp/program'
import picomatch from 'picomatch'
import { Ripgrep } from './ripgrep.js'

const MAX_LINE_BYTES = 400
const CUT_LINE = / \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/
/** How many names are kept from one walk. If they run out before the page is full, it walks again. */
const KEPT_NAMES = 20_000
const FILES_AT_ONCE = 200
const GLOB_DEADLINE_MS = 1000

export interface Search {
  path: string
  pattern?: string
  glob?: string
  literal: boolean
  ignoreCase: boolean
  includeIgnored?: boolean
  context: number
  limit: number
  /** The last match of the page before. */
  after?: Match
  maxChars: number
  timeoutMs: number
  /** The gateway's copy of ripgrep, for a computer that has none. */
  supplied?: string
}

export interface Match {
  path: string
  line?: number
  text?: string
  before?: string[]
  after?: string[]
}

export interface Found {
  matches: Match[]
  more: boolean
  skippedSome: boolean
}

export const run = defineProgram({ findPage })

async function findPage(search: Search, context: ProgramContext): Promise<Found> {
  const root = context.resolve(search.path)
  await context.checkRead(root)
  const deadline = AbortSignal.timeout(search.timeoutMs)
  const signal = AbortSignal.any([context.signal, deadline])
  const ripgrep = new Ripgrep(search.supplied, context.env, signal)

  const matches: Match[] = []
  let [room, more] = [search.maxChars, false]
  let judged = { path: '', isReadable: false }
  try {
    for await (const match of findAll(ripgrep, root, search)) {
      signal.throwIfAborted()
      const { path } = match
      if (path !== judged.path) judged = { path, isReadable: await context.mayRead(path) }
      // A name that is not UTF-8 cannot be given back, and its absence must not pass for no match.
      if (!judged.isReadable && path.includes('\uFFFD')) ripgrep.skippedSome = true
      if (!judged.isReadable) continue
      room -= JSON.stringify(match).length + 1
      more = matches.length === search.limit || (room < 0 && matches.length > 0)
      if (more) break
      matches.push(match)
    }
  } catch (error) {
    if (!deadline.aborted) throw error
    const problem = `The search did not finish in ${search.timeoutMs / 1000} s, so there may be matches.`
    throw new GangwayError('TIMED_OUT', problem, 'Narrow path or glob.')
  }
  return { matches, more, skippedSome: ripgrep.skippedSome }
}

async function* findAll(ripgrep: Ripgrep, root: string, search: Search): AsyncGenerator<Match> {
  const { after, pattern } = search
  const isNew = ({ path, line = 0 }: Match) => path !== after?.path || line > (after.line ?? 0)
  let from: string | undefined = after?.path ?? ''
  while (from !== undefined) {
    const names = await findNames(ripgrep, root, from, search)
    from = names.length > KEPT_NAMES ? names.pop() : undefined
    for (let start = 0; start < names.length; start += FILES_AT_ONCE) {
      const paths = names.slice(start, start + FILES_AT_ONCE)
      const found =
        pattern === undefined ? paths.map((path) => ({ path })) : findLines(ripgrep, paths, search)
      for await (const match of found) if (isNew(match)) yield match
    }
  }
}

/** The first matching files from `from` on, sorted: one more than `KEPT_NAMES` if there are more. */
async function findNames(ripgrep: Ripgrep, root: string, from: string, search: Search) {
  const args = [
    ...['--null', '--hidden', '--glob=!.git'],
    // Within a repository this flag would also apply the .gitignore files above it, which git does not.
    ...(isInRepository(realpathSync(root)) ? [] : ['--no-require-git']),
    ...(search.includeIgnored ? ['--no-ignore'] : []),
    ...(search.pattern === undefined ? ['--files'] : ['-l', ...patternFlags(search)]),
    ...endingFlags(search),
  ]
  const filter = globFilter(root, search)
  const firstOf = (names: string[]) => names.sort().slice(0, KEPT_NAMES + 1)
  let names: string[] = []
  let rest = ''
  for await (const chunk of ripgrep.run([...args, '--', root])) {
    const paths = (rest + chunk).split('\0')
    rest = paths.pop() ?? ''
    names.push(...filter(paths.filter((path) => path >= from)))
    if (names.length > 2 * KEPT_NAMES) names = firstOf(names)
  }
  return firstOf(names)
}

function isInRepository(path: string): boolean {
  return existsSync(join(path, '.git')) || (path !== '/' && isInRepository(dirname(path)))
}

function patternFlags({ pattern = '', literal, ignoreCase }: Search): string[] {
  const flags = [...(literal ? ['--fixed-strings'] : []), ...(ignoreCase ? ['--ignore-case'] : [])]
  return [...flags, '--crlf', '--regexp', pattern]
}

/** ripgrep's own `--glob` overrules .gitignore, so the glob is applied here. */
function globFilter(root: string, { glob, ignoreCase }: Search): (paths: string[]) => string[] {
  if (glob === undefined) return (paths) => paths
  const matches = picomatch(glob, { dot: true, flags: ignoreCase ? 'si' : 's' })
  const folder = root.replace(/\/?$/, '/')
  const isByName = !glob.includes('/') || !statSync(root).isDirectory()
  const subject = (path: string) =>
    isByName ? basename(path) : path.slice(glob.startsWith('/') ? 0 : folder.length)
  return (paths) => {
    let kept: string[] = []
    const filter = () => (kept = paths.filter((path) => matches(subject(path))))
    try {
      // A glob of many wildcards can backtrack for hours, and this process serves every caller.
      runInNewContext('filter()', { filter }, { timeout: GLOB_DEADLINE_MS })
    } catch {
      const problem = 'The glob takes too long to match.'
      throw new GangwayError('INVALID_ARGUMENTS', problem, 'Use fewer wildcards.')
    }
    return kept
  }
}

/** Spares ripgrep from reading the files that do not end as the glob does. */
function endingFlags({ glob = '', ignoreCase }: Search): string[] {
  const ending = /^[^!|]*?(\.\w+|\.\{\w+(,\w+)+\})$/.exec(glob)?.[1]
  return ending && !ignoreCase ? [`--type-add=wanted:*${ending}`, '--type=wanted'] : []
}

/** Gives each match its own lines of context, where ripgrep prints a line that matches share only once. */
async function* findLines(ripgrep: Ripgrep, paths: string[], search: Search) {
  const { context } = search
  let recent: Line[] = []
  /** The matches whose `after` lines are still to come. */
  const waiting: (Match & { line: number })[] = []
  for await (const line of readLines(ripgrep, paths, search)) {
    const isOver = (match: (typeof waiting)[number]) =>
      match.path !== line.path || line.number > match.line + context
    while (waiting[0] && isOver(waiting[0])) yield* waiting.splice(0, 1)
    for (const match of waiting) match.after?.push(line.text)

    recent = recent.filter(
      ({ path, number }) => path === line.path && number >= line.number - context,
    )
    if (line.isMatch) {
      const around = context > 0 && { before: recent.map(({ text }) => text), after: [] }
      waiting.push({ path: line.path, line: line.number, text: line.text, ...around })
    }
    recent.push(line)
  }
  yield* waiting
}

interface Line {
  path: string
  number: number
  text: string
  isMatch: boolean
}

/** ripgrep's JSON has no limit on a line's length, so its plain output is read. */
async function* readLines(ripgrep: Ripgrep, paths: string[], search: Search): AsyncGenerator<Line> {
  const args = [
    ...['--threads=1', '--text', '--null', '--with-filename', '--no-heading', '--line-number'],
    ...['--column', '--byte-offset', `--max-columns=${MAX_LINE_BYTES}`, '--max-columns-preview'],
    ...[`--context=${search.context}`, '--no-context-separator', ...patternFlags(search)],
  ]
  // A match is `path NUL line:column:offset:text`, and a line of context `path NUL line-offset-text`.
  const record = /([^\0]+)\0(\d+)(?::(\d+):(\d+):|-\d+-)([^\n]*?)\r?\n/gy
  let rest = ''
  for await (const chunk of ripgrep.run([...args, '--', ...paths])) {
    const output = rest + chunk
    let read = 0
    for (const [whole, path = '', number, column, offset, shown = ''] of output.matchAll(record)) {
      read += whole.length
      const isFar = CUT_LINE.test(shown) && Number(column) > MAX_LINE_BYTES / 2
      const text = isFar
        ? await readAround(path, Number(offset) + Number(column))
        : shown.replace(CUT_LINE, '…')
      yield { path, number: Number(number), text, isMatch: column !== undefined }
    }
    rest = output.slice(read)
  }
}

/** The part of a long line in which its first match lies. */
async function readAround(path: string, position: number): Promise<string> {
  const file = await open(path)
  try {
    const start = position - MAX_LINE_BYTES / 4
    const { buffer, bytesRead } = await file.read(
      Buffer.alloc(MAX_LINE_BYTES),
      0,
      MAX_LINE_BYTES,
      start,
    )
    const [text = '', next] = buffer.toString('utf8', 0, bytesRead).split(/\r?\n/)
    const goesOn = next === undefined && bytesRead === MAX_LINE_BYTES
    return `…${text.replace(/^\uFFFD+|\uFFFD$/g, '')}${goesOn ? '…' : ''}`
  } finally {
    await file.close()
  }
}
