// Runs on the computer, for read_changes.
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import type { Program, ProgramContext } from 'gangway-mcp/plugin'
import type { Changes, ChangesQuery } from './changes.js'

const MOST_FILES = 200
const MOST_DIFFS = 12
const MAX_OUTPUT_BYTES = 8_000_000

/** Looking takes no lock that the agent's own git would trip over, and starts no diff program. */
const GIT = ['--no-optional-locks', '--literal-pathspecs', '-c', 'core.fsmonitor=false']
const DIFF = ['diff', '--no-color', '--no-ext-diff', '--no-textconv', '--no-renames']
const STATUS = ['status', '--porcelain', '-z', '--untracked-files=all', '--no-renames']

type File = Changes['files'][number]

export const run: Program<ChangesQuery, Changes> = async ({ folder, path, maxChars }, context) => {
  await context.checkRead(folder)
  const top = (await git(context, context.resolve(folder), ['rev-parse', '--show-toplevel'])).trim()
  const [branch, status] = await Promise.all([
    git(context, top, ['branch', '--show-current']),
    git(context, top, [...STATUS, '--', ...(path ? [path] : [])]),
  ])
  const entries = status.split('\0').slice(0, -1)

  // Names get at most half of the room, and diffs the rest.
  let room = maxChars
  const files: File[] = []
  for (const entry of entries.slice(0, MOST_FILES)) {
    const code = entry.slice(0, 2)
    const change = code.includes('D') ? 'deleted' : /[A?]/.test(code) ? 'added' : 'changed'
    files.push({ path: entry.slice(3), change })
    room -= JSON.stringify(files.at(-1)).length
    if (room < maxChars / 2) break
  }
  for (const file of files.slice(0, MOST_DIFFS)) {
    const found = await diffOf(file, top, context)
    const size = JSON.stringify(found).length
    if (size <= room) {
      Object.assign(file, found)
      room -= size
    } else if (path) Object.assign(file, cut(found.diff ?? '', room))
  }
  return { branch: branch.trim() || undefined, files, total: entries.length }
}

async function diffOf({ path, change }: File, top: string, context: ProgramContext) {
  // A file that has been deleted is judged by its name alone.
  const isGone = (error: unknown) => (error as NodeJS.ErrnoException).code === 'ENOENT'
  if (!(await context.checkRead(join(top, path)).then(() => true, isGone)))
    return { note: 'It is not shown: it may hold secrets, or is outside allowRead.' }
  // git lists a repository inside this one as a folder.
  if (path.endsWith('/')) return { note: 'It is another git repository.' }
  const sides = change === 'added' ? ['--no-index', '--', '/dev/null'] : ['HEAD', '--']
  const output = await git(context, top, [...DIFF, ...sides, path])
  const start = output.search(/^@@ /m)
  if (start >= 0) return { diff: output.slice(start).replace(/\n$/, '') }
  return { note: /^Binary files /m.test(output) ? 'It is not text.' : 'No line has changed.' }
}

function cut(diff: string, room: number) {
  const lines = diff.split('\n')
  let used = 0
  const kept = lines.filter((line) => (used += JSON.stringify(line).length) < room)
  return { diff: kept.join('\n'), note: 'The rest is too long to show.' }
}

function git({ env, signal }: ProgramContext, folder: string, args: string[]): Promise<string> {
  const options = { env: { ...env, LC_ALL: 'C' }, signal, maxBuffer: MAX_OUTPUT_BYTES }
  return new Promise((resolve, reject) => {
    execFile('git', ['-C', folder, ...GIT, ...args], options, (error, stdout, stderr) => {
      // A diff exits with 1 when there are differences.
      if (!error || error.code === 1 || error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
        return resolve(stdout)
      const problem =
        error.code === 'ENOENT'
          ? 'git is not installed on this computer.'
          : stderr.includes('not a git repository')
            ? `${folder} is not in a git repository.`
            : `git could not read ${folder}: ${stderr.trim()}`
      reject(Object.assign(new Error(problem), { code: 'FAILED', problem, fix: '' }))
    })
  })
}
