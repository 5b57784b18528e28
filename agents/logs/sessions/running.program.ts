// Finds which of an agent's sessions are open. It runs on the computer because it is asked often, and
// the answer is far smaller than the list of processes.
import { readFile } from 'node:fs/promises'
import { basename } from 'node:path'
import type { ProcessInfo, Program, ProgramContext } from 'gangway-mcp/plugin'
import type { ProcessSigns } from '../../define.js'
import type { OpenSessions } from './format.js'

const INTERPRETER = /^(?:node|nodejs|bun|deno)$/

interface Holder {
  pid: number
  sessionId: string
}

export const run: Program<ProcessSigns & { root: string; program: string }, OpenSessions> = async (
  signs,
  context,
) => {
  const processes = await context.processes()
  const own = processes.filter(({ argv }) => programIn(argv).includes(signs.program))
  const { statusFiles, openFile } = signs
  const holders = [
    ...(statusFiles ? await byStatusFiles(`${signs.root}/${statusFiles}`, processes, context) : []),
    ...(openFile ? await byOpenFiles(new RegExp(openFile), own, context) : []),
  ]
  const pids = new Set(holders.map(({ pid }) => pid))
  const launchers = new Set(own.flatMap(({ pid, parent }) => (pids.has(pid) ? parent : [])))
  return {
    ids: [...new Set(holders.map(({ sessionId }) => sessionId))],
    isComplete: own.every(({ pid }) => pids.has(pid) || launchers.has(pid)),
  }
}

/** The path of the program, or of the script that an interpreter is running. */
function programIn([command = '', ...args]: string[]): string {
  const script = args.find((word) => !word.startsWith('-'))
  return INTERPRETER.test(basename(command)) ? (script ?? command) : command
}

async function byStatusFiles(glob: string, processes: ProcessInfo[], context: ProgramContext) {
  const entries: unknown[] = []
  for await (const path of context.glob(glob)) entries.push(...(await readEntries(path)))
  return entries.flatMap((entry): Holder | [] => {
    const fields = new Map<string, unknown>(Object.entries(entry ?? {}))
    const sessionId = fields.get('sessionId') ?? fields.get('session_id')
    const holder = processes.find(({ pid }) => pid === fields.get('pid'))
    if (!holder || typeof sessionId !== 'string') return []
    // A crash leaves the file behind, and its pid may be reused. Only Linux's start times are numbers.
    const start = String(fields.get('procStart'))
    return /^\d+$/.test(start) && start !== holder.startedAt ? [] : { pid: holder.pid, sessionId }
  })
}

/** None, if the file has just gone or is being rewritten. */
async function readEntries(path: string): Promise<unknown[]> {
  try {
    const content: unknown = JSON.parse(await readFile(path, 'utf8'))
    return [content].flat()
  } catch {
    return []
  }
}

async function byOpenFiles(pattern: RegExp, own: ProcessInfo[], context: ProgramContext) {
  const holders: Holder[] = []
  for (const { pid } of own) {
    for (const path of await context.openFiles(pid)) {
      const sessionId = pattern.exec(path)?.[1]
      if (sessionId !== undefined) holders.push({ pid, sessionId })
    }
  }
  return holders
}
