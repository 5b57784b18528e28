// What an agent says of its own processes, in a file.
import { join } from 'node:path'
import type { ProcessInfo } from 'gangway-mcp/program'
import type { StatusFileFormat } from '../define.js'
import { readPart } from './files.js'

const MOST_BYTES = 256 * 1024
const FIELD_CHARS = 100

export interface Report {
  sessionId?: string
  state?: 'working' | 'blocked' | 'idle'
  waitingFor?: string
  changedAt?: number
}

/** All that the status file in one home says of a process. */
export async function readReports(
  format: StatusFileFormat,
  home: string,
  { pid, startedAt }: ProcessInfo,
): Promise<Report[]> {
  const path = format.path.replace('{pid}', String(pid))
  return (await readEntries(join(home, path))).flatMap((entry) => {
    const text = (field = '') => {
      const value = entry.get(field)
      const isPlain = typeof value === 'string' || typeof value === 'number'
      return isPlain ? String(value).slice(0, FIELD_CHARS) : undefined
    }
    if (path === format.path && text('pid') !== String(pid)) return []
    // `ps` pads the day of the month with a space.
    const start = text(format.startedAt)?.replaceAll(' ', '')
    if (format.startedAt && start !== startedAt.replaceAll(' ', '')) return []
    const state = new Map(Object.entries(format.states ?? {})).get(text(format.state) ?? '')
    return {
      sessionId: text(format.sessionId),
      state,
      waitingFor: state === 'blocked' ? text(format.waitingFor) : undefined,
      changedAt: Number(text(format.changedAt)) || undefined,
    }
  })
}

/** None, if the file has just gone or is being rewritten. */
async function readEntries(path: string): Promise<Map<string, unknown>[]> {
  try {
    const content: unknown = JSON.parse(await readPart(path, MOST_BYTES))
    return [content].flat().map((entry) => new Map(Object.entries(entry ?? {})))
  } catch {
    return []
  }
}
