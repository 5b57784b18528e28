// The threads of terminals that no daemon tells of. Only their unfinished calls are known.
import type { Session, Site } from '../../../channels/index.js'
import type { Run } from '../../../processes/runs.js'
import { ThreadLog } from './log.js'

const UNSTARTED_MS = 500

/** Undefined for a terminal that holds no thread itself. */
export async function heldBy(site: Site, run: Run): Promise<Session | undefined> {
  const { current: id } = await site.around.processes.sessionsOf(run)
  if (id === undefined) return undefined
  const files = await Promise.all(
    run.processes.map(({ pid }) => site.around.machine.openFiles(pid)),
  )
  const logs = files.flat().filter((path) => /\/rollout-[^/]*\.jsonl$/.test(path))
  // Its log begins with its first prompt.
  if (logs.length === 0) site.around.wake(UNSTARTED_MS)
  const told = await Promise.all(logs.map((path) => readLog(site, path)))
  // It is not given its run, which would join it to a pane: as it starts, Codex opens old locks to clear them.
  return { id, calls: told.flatMap(({ pending }) => [...pending.values()]) }
}

/** With no word from the daemon, a thread is a terminal's if they are the only two in their folder. */
export async function byFolder(site: Site, terminals: readonly Run[]): Promise<Session[]> {
  if (terminals.length === 0) return []
  const { processes } = site.around
  const daemons = (await site.runs()).filter(({ isHeadless }) => isHeadless)
  const held = await Promise.all(daemons.map((run) => processes.sessionsOf(run)))
  const ids = held.flatMap(({ open }) => open)
  const threads = await Promise.all(
    ids.map(async (id) => {
      const path = await site.find(`sessions/*/*/*/rollout-*-${id}{,_*}.jsonl`)
      return { id, log: path === undefined ? undefined : await readLog(site, path) }
    }),
  )
  // One that has no log yet could be in any folder.
  if (threads.some(({ log }) => !log)) return []
  const places = await Promise.all(terminals.map((run) => processes.placeOf(run)))
  return terminals.flatMap((run, at) => {
    const isHere = (each?: { folder: string | undefined }) => each?.folder === places[at]?.folder
    const [thread, another] = threads.filter(({ log }) => isHere(log))
    if (!thread?.log || another || places.filter(isHere).length > 1) return []
    return { id: thread.id, run, calls: [...thread.log.pending.values()] }
  })
}

export function readLog(site: Site, path: string): Promise<ThreadLog> {
  site.watch(path)
  return site.follow(path, () => new ThreadLog()).read()
}
