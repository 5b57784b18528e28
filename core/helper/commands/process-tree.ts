import { readdirSync, readFileSync } from 'node:fs'
import { readdir, readlink } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import type { ProcessInfo } from '../../protocol/commands.js'

/** Set for a command and inherited by all it starts. It finds children that daemonised. */
export const TREE_VARIABLE = 'GANGWAY_TREE'

const TERM_GRACE_MS = 1000
const KILL_DEADLINE_MS = 3000
const POLL_MS = 25

export interface ProcessTree {
  /** The first process, which leads a session of its own. Undefined if it is known to be gone. */
  pid: number | undefined
  /** Its value of `TREE_VARIABLE`. */
  mark: string
}

type ProcessEntry = Omit<ProcessInfo, 'argv'> & { session: number }

/** A process that is alive, or undefined. */
function readProcess(pid: number): ProcessEntry | undefined {
  const stat = readProc(pid, 'stat')
  // The name, in brackets, may hold anything, so fields are counted from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  const [state] = fields
  const [, parent = 0, group = 0, session = 0, , foregroundGroup = -1] = fields.map(Number)
  if (!stat || state === 'Z' || state === 'X') return undefined
  return { pid, parent, group, session, foregroundGroup, startedAt: fields[19] ?? '' }
}

function readProcesses(): ProcessEntry[] {
  return readdirSync('/proc').flatMap((name) => (Number(name) && readProcess(Number(name))) || [])
}

export async function processes(): Promise<ProcessInfo[]> {
  const argvOf = (pid: number) => readProc(pid, 'cmdline').split('\0').filter(Boolean)
  return readProcesses().map((entry) => ({ ...entry, argv: argvOf(entry.pid) }))
}

export async function openFiles(pid: number): Promise<string[]> {
  const fds = await readdir(`/proc/${pid}/fd`).catch(() => [])
  const paths = await Promise.all(
    fds.map((fd) => readlink(`/proc/${pid}/fd/${fd}`).catch(() => '')),
  )
  return paths.filter((path) => path.startsWith('/'))
}

/** A name for a living process that no other will have, even after its pid is reused or a reboot. */
export function nameProcess(pid: number): string {
  const boot = readProc('sys', 'kernel/random/boot_id').slice(0, 8)
  return `${pid}:${readProcess(pid)?.startedAt ?? 'gone'}:${boot}`
}

/** The pid of the process that `nameProcess` named, if it is still alive. */
export function findNamed(name: string | undefined): number | undefined {
  const pid = Number.parseInt(name ?? '')
  return readProcess(pid) && nameProcess(pid) === name ? pid : undefined
}

/** Ends a command and all that it started: TERM, a short grace, then KILL. */
export async function endTree(tree: ProcessTree): Promise<void> {
  // A child is remembered, because once its parent dies nothing else may tie it to the tree.
  const known = new Map<number, string>()
  const survivors = () => {
    const members = findMembers(tree, known)
    for (const { pid, startedAt } of members) known.set(pid, startedAt)
    return members
  }
  let members = survivors()
  signalAll(members, 'SIGTERM')
  const started = performance.now()
  while (members.length > 0 && performance.now() - started < KILL_DEADLINE_MS) {
    await sleep(POLL_MS)
    members = survivors()
    if (performance.now() - started > TERM_GRACE_MS) signalAll(members, 'SIGKILL')
  }
}

function findMembers(tree: ProcessTree, known: Map<number, string>): ProcessEntry[] {
  const all = readProcesses().filter(({ pid }) => pid !== process.pid)
  const members = new Set(
    all.filter(
      ({ pid, session, startedAt }) =>
        session === tree.pid ||
        known.get(pid) === startedAt ||
        readProc(pid, 'environ').includes(`${TREE_VARIABLE}=${tree.mark}\0`),
    ),
  )
  // A Set's iterator also visits what is added on the way, so this reaches every generation.
  for (const { pid } of members) {
    for (const entry of all) if (entry.parent === pid) members.add(entry)
  }
  return [...members]
}

function signalAll(members: ProcessEntry[], signal: NodeJS.Signals): void {
  for (const { pid } of members) signalProcess(pid, signal)
}

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal)
  } catch {
    // It has just ended, or it belongs to another user.
  }
}

function readProc(pid: number | 'sys', file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8')
  } catch {
    return ''
  }
}
