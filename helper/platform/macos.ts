// macOS has no /proc, so this asks ps and lsof.
import { execFile, spawnSync } from 'node:child_process'
import { fstatSync, realpathSync, statSync } from 'node:fs'
import { promisify } from 'node:util'
import type { ProcessInfo } from '../../protocol/commands.js'
import { maySignal, pickVariables, TREE_VARIABLE, type Platform } from './platform.js'

const COLUMNS = ['pid', 'ppid', 'pgid', 'tpgid', 'stat', 'lstart', 'args'].flatMap((name) => [
  '-o',
  `${name}=`,
])
const LSOF = ['-nPw', '-F', 'fn', '-p']
const ROW = /^ *(\d+) +(\d+) +(\d+) +(-?\d+) +(\S+) +(\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}) *(.*)$/gm
/** A pid that is still in use this soon after ps was asked has not been reused. */
const BIRTH_FRESH_MS = 2000

/** The locale and zone fix how start times are written, and keep names outside ASCII readable. */
const OPTIONS = {
  env: {
    PATH: `${process.env.PATH ?? ''}:/bin:/usr/sbin`,
    LC_TIME: 'C',
    LC_CTYPE: 'UTF-8',
    TZ: 'UTC',
  },
  encoding: 'utf8',
  timeout: 10_000,
  maxBuffer: 64 * 1024 * 1024,
} as const

const births = new Map<number, string>()

export const macos: Platform = {
  ignoresCase: true,
  deniedAdvice:
    ' For Documents, Desktop and Downloads, give Node Full Disk Access in System Settings.',
  processes: () => listProcesses('-axww'),
  async treeEntries() {
    // With -E the environment follows the arguments.
    const prefix = `${TREE_VARIABLE}=`
    return (await listProcesses('-axwwE')).map(({ argv, ...entry }) => {
      const mark = argv.findLast((word) => word.startsWith(prefix))?.slice(prefix.length)
      return { ...entry, leader: entry.group, mark }
    })
  },
  birthOf(pid) {
    if (!maySignal(pid)) return undefined
    if (births.has(pid)) return births.get(pid)
    const { stdout, error, signal } = spawnSync('ps', ['-p', String(pid), ...COLUMNS], OPTIONS)
    // Taken for "no such process", a failure of ps would get a healthy job ended.
    if (error ?? signal) throw new Error(`ps failed: ${error?.message ?? String(signal)}`)
    const birth = parsePs(stdout)[0]?.startedAt
    if (birth === undefined) return undefined
    births.set(pid, birth)
    setTimeout(() => births.delete(pid), BIRTH_FRESH_MS).unref()
    return birth
  },
  sharesFolder: maySignal,
  openFiles: async (pid) => parseLsof(await outputOf('lsof', ...LSOF, String(pid))),
  async inspect({ pid, argv, startedAt }, variables) {
    const [row, files] = await Promise.all([
      outputOf('ps', '-wwE', '-p', String(pid), ...COLUMNS),
      outputOf('lsof', '-a', '-d', 'cwd', ...LSOF, String(pid)),
    ])
    // Only spaces part the variables, and a value may have some too.
    const environment = parsePs(row)[0]?.argv.slice(argv.length).join(' ') ?? ''
    return {
      env: pickVariables(environment.split(/ (?=\w+=)/), variables),
      folder: /^n(\/.*)$/m.exec(files)?.[1],
      since: Date.parse(`${startedAt} UTC`),
    }
  },
  realPathOfOpen(fd, path) {
    const real = realpathSync.native(path)
    const [opened, named] = [fstatSync(fd), statSync(real)]
    if (opened.dev !== named.dev || opened.ino !== named.ino) return undefined
    // The data volume is also mounted here, and a real path may come by either way.
    return real.replace(/^\/System\/Volumes\/Data(?=\/)/, '')
  },
}

/** lsof's status is 1 if anything at all could not be listed, so only the output counts. */
function outputOf(program: string, ...args: string[]): Promise<string> {
  return new Promise((resolve) => execFile(program, args, OPTIONS, (_, output) => resolve(output)))
}

async function listProcesses(flags: string): Promise<ProcessInfo[]> {
  const running = promisify(execFile)('ps', [flags, ...COLUMNS], OPTIONS)
  return parsePs((await running).stdout).filter(({ pid }) => pid !== running.child.pid)
}

/** ps joins arguments with spaces, so one that holds a space comes back as several. */
export function parsePs(output: string): ProcessInfo[] {
  return [...output.matchAll(ROW)].flatMap(
    ([, pid, parent, group, foreground, state, startedAt = '', args = '']) => {
      if (state?.startsWith('Z')) return []
      const ids = { pid: Number(pid), parent: Number(parent), group: Number(group) }
      return {
        ...ids,
        foregroundGroup: Number(foreground) || -1,
        startedAt,
        argv: args.split(' ').filter(Boolean),
      }
    },
  )
}

/** The paths of numbered descriptors, which leaves out the working folder and loaded libraries. */
export function parseLsof(output: string): string[] {
  return [...output.matchAll(/^f\d+\nn(\/.*)$/gm)].map(([, path = '']) => path)
}
