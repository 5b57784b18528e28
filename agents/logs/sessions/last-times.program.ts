// Runs on the computer, so that only the times of thousands of logs cross the link.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { defineProgram } from 'gangway-mcp/program'

/** Nearly always the first is enough. */
const TAIL_BYTES = [4 * 1024, 64 * 1024, 1024 * 1024]
const buffer = Buffer.alloc(Math.max(...TAIL_BYTES))

function timestampOf(line: string): string | undefined {
  try {
    const record: unknown = JSON.parse(line)
    const time = record instanceof Object && 'timestamp' in record && record.timestamp
    return typeof time === 'string' ? time : undefined
  } catch {
    return undefined
  }
}

function lastTimeIn(file: number): string | undefined {
  const { size } = fstatSync(file)
  for (const bytes of TAIL_BYTES) {
    const length = readSync(file, buffer, 0, bytes, Math.max(0, size - bytes))
    for (const line of buffer.toString('utf8', 0, length).split('\n').reverse()) {
      const time = line.startsWith('{') ? timestampOf(line) : undefined
      if (time !== undefined) return time
    }
    if (size <= bytes) break
  }
  return undefined
}

function lastTime(path: string): string | undefined {
  if (!path.endsWith('.jsonl')) return undefined
  let file
  try {
    file = openSync(path, 'r')
    return lastTimeIn(file)
  } catch {
    return undefined
  } finally {
    if (file !== undefined) closeSync(file)
  }
}

/** The last `timestamp` in each JSONL log. Synchronous reads are several times faster here. */
async function lastTimes(paths: string[]): Promise<(string | null)[]> {
  const times = []
  for (const path of paths) {
    times.push(lastTime(path) ?? null)
    if (times.length % 50 === 0) await yieldToOthers()
  }
  return times
}

export const run = defineProgram({ lastTimes })
