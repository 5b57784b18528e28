// Runs on the computer. It polls the files that match each source's globs, and reports those that
// were added, changed or removed. Unlike inotify, polling needs no watch for each of many folders.
import { statSync } from 'node:fs'
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { Loop } from 'gangway-mcp/loop'
import { defineProgram, type ProgramContext } from 'gangway-mcp/program'

const POLL_MS = { hurried: 250, busy: 500, quiet: 1500 }
/** The computer counts as quiet once no file has changed for this long. */
const QUIET_MS = 10_000
/** With many files it polls less often, and so keeps to one or two percent of a core. */
const POLL_MS_A_FILE = 2
const FILES_BETWEEN_YIELDS = 500
const MAX_PATHS_REPORTED = 200

/** With no `paths`, anything may have changed. Each source's first event is of that kind. */
export interface Change {
  source: string
  paths?: string[]
  /** Some of them are new, or have gone. */
  cameOrWent?: boolean
}

let hurriedUntil = 0
let polling: Loop | undefined

export const run = defineProgram({ watch, hurry })

/** Has the watch that is running poll more often, for this long. */
function hurry(ms: number): void {
  if (hurriedUntil < performance.now()) polling?.wake()
  hurriedUntil = performance.now() + ms
}

/** Watches each source's globs until it is cancelled. */
async function watch(
  globs: Record<string, string[]>,
  context: ProgramContext<Change>,
): Promise<void> {
  const known = new Map<string, Map<string, string>>()
  let changedAt = 0
  const poll = async () => {
    for (const [source, patterns] of Object.entries(globs)) {
      const [before, now] = [known.get(source), await versions(patterns, context)]
      known.set(source, now)
      const paths = before && differences(before, now)
      if (paths?.length === 0) continue
      changedAt = performance.now()
      const isFew = paths && paths.length <= MAX_PATHS_REPORTED
      const cameOrWent = paths?.some((path) => before?.has(path) !== now.has(path))
      context.emit({ source, paths: isFew ? paths : undefined, cameOrWent })
    }
    const files = [...known.values()].reduce((sum, each) => sum + each.size, 0)
    const usual = performance.now() - changedAt < QUIET_MS ? 'busy' : 'quiet'
    const pace = performance.now() < hurriedUntil ? 'hurried' : usual
    return Math.max(POLL_MS[pace], files * POLL_MS_A_FILE)
  }
  polling = new Loop({ run: poll })
  await polling.startUntilFailure(context.signal)
}

async function versions(patterns: string[], context: ProgramContext) {
  const found = new Map<string, string>()
  for (const pattern of patterns) {
    for await (const path of context.glob(pattern)) {
      found.set(path, versionOf(path))
      if (found.size % FILES_BETWEEN_YIELDS === 0) await yieldToOthers()
    }
  }
  return found
}

function versionOf(path: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(path)
    return `${ino} ${size} ${mtimeMs}`
  } catch {
    return 'unreadable'
  }
}

function differences(before: Map<string, string>, now: Map<string, string>): string[] {
  const paths = []
  for (const [path, version] of now) if (before.get(path) !== version) paths.push(path)
  for (const path of before.keys()) if (!now.has(path)) paths.push(path)
  return paths
}
