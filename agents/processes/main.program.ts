// What the registry asks about the agents outside panes. It runs on the computer because it is asked
// often, and the answers are far smaller than the list of processes.
import { join } from 'node:path'
import { defineProgram, type ProcessInfo, type ProgramContext } from 'gangway-mcp/program'
import { AgentProcesses } from './agent-processes.js'
import { filesIn } from './files.js'
import type { ProcessKind } from './runs.js'
import { readReports } from './status-file.js'

export interface OpenSessions {
  ids: string[]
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
    const ids = await provenSessions(kind, homes, await agents.search(), context)
    let isComplete = true
    for (const each of agents.runs) {
      const { home = '', isLocal } = await agents.placeOf(each)
      if (!isLocal && !homes.some((known) => context.resolve(known) === home)) continue
      const { open } = await agents.sessionsOf(each)
      ids.push(...open)
      isComplete &&= open.length > 0
    }
    return { ids: [...new Set(ids)], isComplete }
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
