// What an agent's own files say of the process in a pane: its state, and which log is its own.
// None of these formats is documented, so whatever is missing or strange counts as unknown.
import { readdir, readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import type { ProcessInfo, ProgramContext } from 'gangway-mcp/plugin'
import type { StatusFile } from '../screen/state.js'
import type { RunningAgent } from './foreground.js'

export type Machine = Pick<ProgramContext, 'home' | 'env' | 'processes' | 'openFiles'>

const UUID = '([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})'
/** The files that an agent holds open for as long as it has a session. */
const HELD_OPEN: Record<string, RegExp | undefined> = {
  codex: new RegExp(`/(?:thread-writer-locks/|rollout-[^/]*-)${UUID}\\.(?:lock|jsonl)$`),
  grok: new RegExp(`/sessions/[^/]+/${UUID}/events\\.jsonl$`),
}
const CLAUDE_STATES: Record<string, StatusFile['state'] | undefined> = {
  busy: 'working',
  waiting: 'blocked',
  idle: 'idle',
  shell: 'idle',
}

/** Claude Code keeps a file for each of its processes. */
export async function readStatusFile(
  { agent, processes }: RunningAgent,
  { home, env }: Machine,
): Promise<(StatusFile & { sessionId?: string }) | undefined> {
  if (agent.name !== 'claude') return undefined
  const folder = join(env.CLAUDE_CONFIG_DIR ?? join(home, '.claude'), 'sessions')
  const words = (value: unknown) => (typeof value === 'string' ? value.slice(0, 100) : undefined)
  for (const { pid, startedAt } of processes) {
    const file = await readObject(join(folder, `${pid}.json`))
    // A crash leaves the file behind, and the pid may have been used again since.
    if (!isSameTime(String(file.procStart), startedAt)) continue
    const state = CLAUDE_STATES[words(file.status) ?? '']
    if (!state) continue
    const changedAt = Number(file.statusUpdatedAt) || undefined
    const waitingFor = state === 'blocked' ? words(file.waitingFor) : undefined
    return { state, changedAt, waitingFor, sessionId: words(file.sessionId) }
  }
  return undefined
}

/** The id of the session that one of the other agents is in, if there is no doubt about it. */
export async function findSession(running: RunningAgent, machine: Machine) {
  if (running.agent.name === 'gemini') return geminiSession(running.processes[0], machine)
  const pattern = HELD_OPEN[running.agent.name]
  if (!pattern) return undefined
  const files = await Promise.all(running.processes.map(({ pid }) => machine.openFiles(pid)))
  const ids = new Set(files.flat().flatMap((path) => pattern.exec(path)?.[1] ?? []))
  return ids.size === 1 ? [...ids][0] : undefined
}

/** The id on its command line holds until `/clear`, which shows as a newer log in the same project. */
async function geminiSession({ argv }: ProcessInfo, { home }: Machine) {
  const id = new RegExp(` --session-id[ =]${UUID}`).exec(argv.join(' '))?.[1]
  if (!id) return undefined
  const list = (folder: string) => readdir(folder).catch(() => [])
  const root = join(home, '.gemini/tmp')
  for (const project of await list(root)) {
    const chats = join(root, project, 'chats')
    const logs = (await list(chats)).filter((name) => name.startsWith('session-')).sort()
    const own = logs.find((name) => name.endsWith(`-${id.slice(0, 8)}.jsonl`))
    if (!own) continue
    const bornAt = async (name: string) =>
      (await stat(join(chats, name)).catch(() => undefined))?.birthtimeMs ?? 0
    // A log's name begins with the minute in which it was made.
    const minute = own.slice(0, own.lastIndexOf('-'))
    const rivals = logs.filter((name) => name !== own && name >= minute)
    const [ours = 0, ...others] = await Promise.all([own, ...rivals].map(bornAt))
    return others.every((time) => time < ours) ? id : undefined
  }
  return undefined
}

async function readObject(path: string): Promise<Record<string, unknown>> {
  try {
    const value: unknown = JSON.parse(await readFile(path, 'utf8'))
    return typeof value === 'object' ? { ...value } : {}
  } catch {
    return {}
  }
}

/** `ps` pads the day of the month with a space. */
function isSameTime(one: string, other: string): boolean {
  return one.replaceAll(' ', '') === other.replaceAll(' ', '')
}
