// Runs on the computer, for read_changes.
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { codeOf, defineProgram, type ProgramContext } from 'gangway-mcp/program'
import { Repository } from './changes-git.js'

const MOST_FILES = 200
const MOST_DIFFS = 12
const MAX_INDEX_BYTES = 128_000_000

const STATUS = ['status', '--porcelain', '-z', '--untracked-files=all', '--no-renames']
const DIFF = ['-p', '--no-color', '--no-ext-diff', '--no-textconv', '--no-renames']
/** To learn whether a submodule has changes, git would run in it, under that one's own config. */
const STAY_OUTSIDE = '--ignore-submodules=dirty'
/** The file as it is now has been judged, but a diff also shows what it held before. */
const REMOVED_KEY =
  /^-.*-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn]|^-)+([\w+/]{20}|[\w-]+: )|^-PuTTY-User-Key-File-/m
const SECRET = { note: 'It is not shown: it may hold secrets, or is outside allowRead.' }
const FILTERED = 'Its git filter was not run, so git itself may see less of a change, or none.'

interface Query {
  folder: string
  path?: string
  maxChars: number
}

interface File {
  path: string
  change: 'added' | 'changed' | 'deleted'
  diff?: string
  note?: string
}
type Shown = Pick<File, 'diff' | 'note'>

export const run = defineProgram({ changes })

async function changes({ folder, path, maxChars }: Query, context: ProgramContext) {
  await context.checkRead(folder)
  const repository = await Repository.around(context.resolve(folder), context)
  const [branch, { changed, submodules }] = await Promise.all([
    repository.git(['branch', '--show-current']),
    changesIn(repository, path, context),
  ])

  // Names get at most half of the room, and diffs the rest.
  let room = maxChars
  const files: File[] = []
  for (const file of changed.slice(0, MOST_FILES)) {
    files.push(file)
    room -= JSON.stringify(file).length
    if (room < maxChars / 2) break
  }
  for (const file of files.slice(0, MOST_DIFFS)) {
    // git lists a repository that it does not track as a folder.
    const isRepository = submodules.includes(file.path) || file.path.endsWith('/')
    const found = isRepository
      ? { note: 'It is another git repository.' }
      : await show(file, repository, context)
    const size = JSON.stringify(found).length
    if (size <= room) {
      Object.assign(file, found)
      room -= size
    } else if (path) Object.assign(file, cut(found.diff ?? '', room))
  }
  return { branch: branch.trim() || undefined, files, total: changed.length }
}

async function changesIn(
  repository: Repository,
  only: string | undefined,
  context: ProgramContext,
) {
  const paths = ['--', ...(only ? [`:(literal)${only}`] : [])]
  const [status, index] = await Promise.all([
    repository.git([...STATUS, STAY_OUTSIDE, ...paths]),
    repository.git(['ls-files', '--stage', '-z', ...paths], MAX_INDEX_BYTES),
  ])
  const changed = status.split('\0').slice(0, -1).map(toFile)
  const submodules = Array.from(
    index.matchAll(/(?<=^|\0)160000 [^\t]*\t([^\0]*)/g),
    ([, path = '']) => path,
  )
  for (const path of submodules) {
    if (changed.some((file) => file.path === path)) continue
    if (await hasChanges(join(repository.top, path), context))
      changed.push({ path, change: 'changed' })
  }
  return { changed, submodules }
}

function toFile(entry: string): File {
  const code = entry.slice(0, 2)
  const change = code.includes('D') ? 'deleted' : /[A?]/.test(code) ? 'added' : 'changed'
  return { path: entry.slice(3), change }
}

async function hasChanges(submodule: string, context: ProgramContext): Promise<boolean> {
  if (!existsSync(join(submodule, '.git'))) return false
  const inner = await Repository.around(submodule, context)
  // One that names another folder as its work tree could lead in a circle.
  if (inner.top !== submodule) return false
  return (await changesIn(inner, undefined, context)).changed.length > 0
}

async function show(file: File, repository: Repository, context: ProgramContext): Promise<Shown> {
  const { path } = file
  // A file that has been deleted is judged by its name alone.
  const isGone = (error: unknown) => ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '')
  if (!(await context.checkRead(join(repository.top, path)).then(() => true, isGone))) return SECRET
  const output = await repository.git(diffArguments(file)).catch(() => undefined)
  context.signal.throwIfAborted()
  if (output === undefined) return { note: 'git could not compare it with the last commit.' }
  if (REMOVED_KEY.test(output)) return SECRET
  const start = output.search(/^@@ /m)
  if (start < 0)
    return { note: /^Binary files /m.test(output) ? 'It is not text.' : 'No line has changed.' }
  const isFiltered = file.change === 'changed' && (await hasFilter(path, repository))
  return { diff: output.slice(start).replace(/\n$/, ''), note: isFiltered ? FILTERED : undefined }
}

function diffArguments({ path, change }: File): string[] {
  if (change === 'added') return ['diff', ...DIFF, '--no-index', '--', '/dev/null', `./${path}`]
  // A path also matches all that is in a folder of that name, and none of that has been judged.
  const onlyTheFile = [`:(literal)${path}`, `:(literal,exclude)${path}/`]
  // Unlike `diff`, this never writes the index, and heeds no setting such as diff.submodule.
  return ['diff-index', ...DIFF, STAY_OUTSIDE, 'HEAD', '--', ...onlyTheFile]
}

async function hasFilter(path: string, repository: Repository): Promise<boolean> {
  if (repository.filters.length === 0) return false
  const answer = await repository.git(['check-attr', '-z', 'filter', '--', `./${path}`])
  return repository.filters.includes(answer.split('\0')[2] ?? '')
}

function cut(diff: string, room: number) {
  const lines = diff.split('\n')
  let used = 0
  const kept = lines.filter((line) => (used += JSON.stringify(line).length) < room)
  return { diff: kept.join('\n'), note: 'The rest is too long to show.' }
}
