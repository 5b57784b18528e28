import { setTimeout as sleep } from 'node:timers/promises'
import { Mutex } from 'async-mutex'
import { platform } from '../platform/index.js'
import type { TreeEntry } from '../platform/platform.js'

const TERM_GRACE_MS = 1000
const KILL_WAIT_MS = 2000
const POLL_MS = 25

export interface ProcessTree {
  /** The first process, which leads a session of its own. Undefined if it is known to be gone. */
  pid: number | undefined
  /** Its value of `TREE_VARIABLE`. */
  mark: string
}

/** A name for a living process that no other will have, even after its pid is reused or a reboot. */
export function nameProcess(pid: number): string {
  return `${pid}:${platform.birthOf(pid) ?? 'gone'}`
}

/** The pid of the process that `nameProcess` named, if it is still alive. */
export function findNamed(name: string | undefined): number | undefined {
  const pid = Number.parseInt(name ?? '')
  const birth = pid > 0 ? platform.birthOf(pid) : undefined
  return birth !== undefined && `${pid}:${birth}` === name ? pid : undefined
}

/** Ends a command and all that it started: TERM, a short grace, then KILL. */
export async function endTree(tree: ProcessTree): Promise<void> {
  // A child is remembered, because once its parent dies nothing else may tie it to the tree.
  let members: TreeEntry[] = []
  const signalUntilGone = async (signal: NodeJS.Signals, limitMs: number) => {
    members = findMembers(await nextScan(), tree, members)
    const deadline = performance.now() + limitMs
    for (let round = 0; members.length > 0; round++) {
      // A second TERM would interrupt a program that is cleaning up after the first.
      if (round === 0 || signal === 'SIGKILL')
        for (const { pid } of members) signalProcess(pid, signal)
      if (performance.now() > deadline) return false
      await sleep(POLL_MS)
      members = findMembers(await nextScan(), tree, members)
    }
    return true
  }
  try {
    if (!(await signalUntilGone('SIGTERM', TERM_GRACE_MS)))
      await signalUntilGone('SIGKILL', KILL_WAIT_MS)
  } catch {
    // ps could not start, as when the command has used up all processes. Its group can still be ended.
    if (tree.pid !== undefined) signalProcess(-tree.pid, 'SIGKILL')
  }
}

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal)
  } catch {
    // It has just ended, or it belongs to another user.
  }
}

/** Processes under each of their keys, so that finding a tree costs no more than the tree's size. */
type ProcessIndex = Map<string, TreeEntry[]>

const scanning = new Mutex()
let queuedScan: Promise<ProcessIndex> | undefined

/** A scan that begins after this call. All trees that are ending at once share it. */
function nextScan(): Promise<ProcessIndex> {
  queuedScan ??= scanning.runExclusive(async () => {
    await sleep(0)
    queuedScan = undefined
    return indexOf(await platform.treeEntries())
  })
  return queuedScan
}

const keyOf = ({ pid, startedAt }: TreeEntry) => `process ${pid} ${startedAt}`

function indexOf(entries: TreeEntry[]): ProcessIndex {
  const index: ProcessIndex = new Map()
  for (const entry of entries.filter(({ pid }) => pid !== process.pid)) {
    const { parent, leader, mark = '' } = entry
    for (const key of [keyOf(entry), `parent ${parent}`, `leader ${leader}`, `mark ${mark}`])
      if (!index.get(key)?.push(entry)) index.set(key, [entry])
  }
  return index
}

/** Parents come first. A shell whose child was signalled before it would go on to its next command. */
function findMembers(index: ProcessIndex, tree: ProcessTree, known: TreeEntry[]): TreeEntry[] {
  const keys = [`leader ${String(tree.pid)}`, `mark ${tree.mark}`, ...known.map(keyOf)]
  const found = keys.flatMap((key) => index.get(key) ?? [])
  const members = withDescendants(index, found)
  const pids = new Set(members.map(({ pid }) => pid))
  const roots = members.filter(({ parent }) => !pids.has(parent))
  return withDescendants(index, roots)
}

function withDescendants(index: ProcessIndex, processes: TreeEntry[]): TreeEntry[] {
  const all = new Set(processes)
  // A Set's iterator also visits what is added on the way, so this reaches every generation.
  for (const { pid } of all) for (const child of index.get(`parent ${pid}`) ?? []) all.add(child)
  return [...all]
}
