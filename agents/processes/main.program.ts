// What the registry asks about the agents outside panes. It runs on the computer because it is asked
// often, and the answers are far smaller than the list of processes.
import { join } from 'node:path'
import { Loop } from 'gangway-mcp/loop'
import { defineProgram, type ProcessInfo, type ProgramContext } from 'gangway-mcp/program'
import { AgentProcesses } from './agent-processes.js'
import { filesIn } from './files.js'
import type { ProcessKind } from './runs.js'
import { readReports } from './status-file.js'

const SEARCH_MS = 10_000

export interface OpenSessions {
  /** By id. One is `headless` if it is open only in runs without an interface. */
  open: [string, true | 'headless'][]
  /** False while the kind has a run whose session is not known. */
  isComplete: boolean
}

/** By kind, since what a run was seen to use earlier helps to tell its session. */
const followed = new Map<string, AgentProcesses>()

export const run = defineProgram({
  async openSessions(
    { kind, homes }: { kind: ProcessKind; homes: string[] },
    context: ProgramContext,
  ): Promise<OpenSessions> {
    const agents = followed.get(JSON.stringify(kind)) ?? new AgentProcesses([kind], context)
    followed.set(JSON.stringify(kind), agents)
    const proven = await provenSessions(kind, homes, await agents.search(), context)
    let [isComplete, isServed] = [true, false]
    const found = new Map<string, true | 'headless'>()
    for (const each of agents.runs) {
      const { home = '', isLocal } = await agents.placeOf(each)
      if (!isLocal && !homes.some((known) => context.resolve(known) === home)) continue
      const { open } = await agents.sessionsOf(each)
      for (const id of open) found.set(id, each.isHeadless ? (found.get(id) ?? 'headless') : true)
      const isDaemon = each.processes[0].argv.some((word) => word === kind.process?.daemon)
      if (isDaemon) isServed ||= open.length > 0
      else isComplete &&= open.length > 0
    }
    for (const id of proven) if (!found.has(id)) found.set(id, true)
    return { open: [...found], isComplete: isComplete || isServed }
  },

  /** Tells of each run that keeps its files elsewhere than its kind does, until it is cancelled. */
  async watchHomes(
    kinds: (ProcessKind & { source: string })[],
    context: ProgramContext<{ source: string; dir: string }>,
  ): Promise<void> {
    const agents = new AgentProcesses(kinds, context)
    let told = new Set<string>()
    const search = async () => {
      await agents.search()
      const seen = new Set<string>()
      for (const each of agents.runs) {
        const dir = await agents.otherHomeOf(each)
        if (dir === undefined || !(await agents.placeOf(each)).isLocal) continue
        const home = { source: each.kind.source, dir }
        if (!told.has(JSON.stringify(home))) context.emit(home)
        seen.add(JSON.stringify(home))
      }
      told = seen
      return SEARCH_MS
    }
    await new Loop({ run: search }).startUntilFailure(context.signal)
  },
})

/** An editor or an SDK may run the agent under any name. A report that gives the start still finds it. */
async function provenSessions(
  { process: { statusFile: format } = {} }: ProcessKind,
  homes: readonly string[],
  all: readonly ProcessInfo[],
  context: ProgramContext,
): Promise<string[]> {
  if (!format?.startedAt) return []
  const ids: string[] = []
  for (const home of homes.map(context.resolve)) {
    const files = new Set(await filesIn(home, format.path.replace('{pid}', '*'), context))
    for (const each of all) {
      if (!files.has(join(home, format.path.replace('{pid}', String(each.pid))))) continue
      ids.push(
        ...(await readReports(format, home, each)).flatMap(({ sessionId }) => sessionId ?? []),
      )
    }
  }
  return ids
}
