import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs'
import { readdir, readlink } from 'node:fs/promises'
import { uptime } from 'node:os'
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { codeOf } from '../../protocol/errors.js'
import { maySignal, pickVariables, TREE_VARIABLE, type Platform } from './platform.js'

const PROCESSES_BETWEEN_YIELDS = 100
/** The unit of a process's start time, which counts from the boot. */
const TICK_MS = 10
const MARK = new RegExp(`(?:^|\\0)${TREE_VARIABLE}=([^\\0]*)`)

export const linux: Platform = {
  ignoresCase: false,
  deniedAdvice: '',
  processes: () =>
    scan(({ pid, parent, group, foregroundGroup, startedAt }) => {
      const argv = readProc(pid, 'cmdline').replace(/\0+$/, '')
      return { pid, parent, group, foregroundGroup, startedAt, argv: argv ? argv.split('\0') : [] }
    }),
  treeEntries: () =>
    scan((stat) => ({ ...stat, mark: MARK.exec(readProc(stat.pid, 'environ'))?.[1] })),
  birthOf(pid) {
    const stat = readStat(pid)
    return stat && `${stat.startedAt}:${readProc('sys', 'kernel/random/boot_id').slice(0, 8)}`
  },
  sharesFolder(pid, path) {
    try {
      const [ours, theirs] = [statSync(path), statSync(`/proc/${pid}/root${path}`)]
      return ours.dev === theirs.dev && ours.ino === theirs.ino
    } catch (error) {
      // Linux hides the root of a program that was given capabilities, as Node sometimes is.
      return codeOf(error) === 'EACCES' && maySignal(pid)
    }
  },
  async openFiles(pid) {
    const fds = await readdir(`/proc/${pid}/fd`).catch(() => [])
    const paths = fds.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(() => ''))
    return (await Promise.all(paths)).filter((path) => path.startsWith('/'))
  },
  inspect: async ({ pid, startedAt }, variables) => ({
    env: pickVariables(readProc(pid, 'environ').split('\0'), variables),
    folder: await readlink(`/proc/${pid}/cwd`).catch(() => undefined),
    since: Date.now() - uptime() * 1000 + Number(startedAt) * TICK_MS,
  }),
  realPathOfOpen: (fd) => readlinkSync(`/proc/self/fd/${fd}`).replace(/ \(deleted\)$/, ''),
}

type Stat = NonNullable<ReturnType<typeof readStat>>

async function scan<Entry>(describe: (stat: Stat) => Entry): Promise<Entry[]> {
  const entries: Entry[] = []
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const stat = readStat(pid)
    if (stat && entries.push(describe(stat)) % PROCESSES_BETWEEN_YIELDS === 0) await yieldToOthers()
  }
  return entries
}

function readStat(pid: number) {
  const stat = readProc(pid, 'stat')
  // The name, in brackets, may hold anything, so fields are counted from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  if (!stat || fields[0] === 'Z' || fields[0] === 'X') return undefined
  const [, parent = 0, group = 0, leader = 0, , foregroundGroup = -1] = fields.map(Number)
  return { pid, parent, group, leader, foregroundGroup, startedAt: fields[19] ?? '' }
}

function readProc(pid: number | 'sys', file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8')
  } catch {
    return ''
  }
}
