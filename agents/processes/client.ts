// The gateway's end of main.program.ts.
import { ProgramClient } from 'gangway-mcp/program'
import { programOf, type AgentKind } from '../define.js'
import type { run } from './main.program.js'
import type { ProcessKind } from './runs.js'

export const PROCESSES = new ProgramClient<typeof run>(new URL('main.program.cjs', import.meta.url))

export function toProcessKind(kind: AgentKind, dir: string | undefined): ProcessKind {
  return { program: programOf(kind), home: kind.home, dir, process: kind.process }
}
