import { lstatSync, watch, type FSWatcher } from 'node:fs'
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Ending, Position, WaitRequest } from '../../protocol/jobs.js'
import { endTree, findNamed, nameProcess, signalProcess } from '../commands/process-tree.js'
import { unlessMissing } from '../failures.js'
import type { RequestContext } from '../machine.js'
import { platform } from '../platform/index.js'
import { attached } from './attached.js'
import { JobFolder, jobsFolder } from './folder.js'

/** A runner that dies changes no file, so it is also looked for this often. */
const POLL_MS = 250
/** The same, while no caller is waiting. */
const IDLE_POLL_MS = 2000
/** How long a runner has to end its tree, before the helper does so in its place. */
const CANCEL_MS = 6000

export async function awaitJob(request: WaitRequest, { machine, signal }: RequestContext) {
  const { beyond, waitMs, gatherMs } = request
  const folder = new JobFolder(machine.gangwayHome, request.id)
  const ending = await awaitEnding(folder, (waitedMs, { stdout, stderr }) => {
    if (signal.aborted || waitedMs >= waitMs) return true
    return waitedMs >= gatherMs && (stdout > beyond.stdout || stderr > beyond.stderr)
  })
  return { ending, size: folder.size() }
}

/** Waits for as long as it takes. Gives null if the request is cancelled. */
export async function watchJob({ id }: { id: string }, { machine, signal }: RequestContext) {
  const folder = new JobFolder(machine.gangwayHome, id)
  return (await awaitEnding(folder, () => signal.aborted, IDLE_POLL_MS)) ?? null
}

/** Those of `ids` that are no longer running. */
export async function endedJobs({ ids }: { ids: string[] }, { machine }: RequestContext) {
  const endings = await Promise.all(
    ids.map((id) => findEnding(new JobFolder(machine.gangwayHome, id))),
  )
  return ids.filter((_, index) => endings[index])
}

export async function cancelJob({ id }: { id: string }, { machine }: RequestContext) {
  const folder = new JobFolder(machine.gangwayHome, id)
  const own = attached.get(id)
  // A helper has other work too, so it gets no signal. An older one cannot be asked at all.
  const isHelpers = own !== undefined || folder.read('helper') !== undefined
  const signalRunner = (signal: NodeJS.Signals) => {
    const pid = isHelpers ? undefined : findNamed(folder.read('runner'))
    if (pid !== undefined) signalProcess(pid, signal)
  }
  own?.cancel()
  signalRunner('SIGUSR2')
  const patienceMs = isHelpers && !own ? 0 : CANCEL_MS
  const ending = await awaitEnding(folder, (waitedMs) => waitedMs >= patienceMs)
  if (ending) return ending
  const forced = folder.end({ state: 'cancelled', durationMs: lastSignOfLife(folder) })
  signalRunner('SIGKILL')
  await endRemains(folder)
  return forced
}

export async function removeJobs({ ids }: { ids: string[] }, { machine }: RequestContext) {
  for (const id of ids) {
    attached.delete(id)
    await rm(new JobFolder(machine.gangwayHome, id).path, { recursive: true, force: true })
  }
}

/** Removes what this link's earlier helpers kept of commands whose answers never reached the gateway. */
export async function removeStrayJobs({ known }: { known: string[] }, context: RequestContext) {
  const { gangwayHome, linkId } = context.machine
  const names =
    (await unlessMissing(readdir(jobsFolder(gangwayHome), { withFileTypes: true }))) ?? []
  const ids = names
    .filter((entry) => entry.isDirectory() && !known.includes(entry.name))
    .map(({ name }) => new JobFolder(gangwayHome, name))
    .filter((folder) => folder.read('helper') === linkId && !findNamed(folder.read('runner')))
    .map(({ id }) => id)
  await removeJobs({ ids }, context)
}

async function awaitEnding(
  folder: JobFolder,
  enough: (waitedMs: number, size: Position) => boolean,
  pollMs = POLL_MS,
) {
  const started = performance.now()
  let found = await inspect(folder)
  while (!found.ending && !enough(performance.now() - started, found.size))
    found = await nextPoll(folder, pollMs)
  return found.ending
}

async function inspect(folder: JobFolder) {
  return { ending: await findEnding(folder), size: folder.size() }
}

const polls = new Map<string, ReturnType<typeof inspect>>()

/** All who wait for a job share its polls, so that hundreds of waits cost no more than one. */
function nextPoll(folder: JobFolder, pollMs: number) {
  const key = `${pollMs} ${folder.id}`
  const poll =
    polls.get(key) ??
    sleepUnlessEnded(folder, pollMs)
      .finally(() => polls.delete(key))
      .then(() => inspect(folder))
  polls.set(key, poll)
  return poll
}

async function sleepUnlessEnded(folder: JobFolder, ms: number): Promise<void> {
  let wake = (): void => undefined
  const woken = new Promise<void>((resolve) => (wake = resolve))
  const timer = setTimeout(wake, ms)
  let watcher: FSWatcher | undefined
  try {
    watcher = watch(folder.path, (_, name) => name === 'ending' && wake())
    watcher.on('error', () => undefined)
  } catch {
    // The system is out of watches, and polling is only slower.
  }
  try {
    // It may have ended just before the watch began.
    if (!folder.ending()) await woken
  } finally {
    clearTimeout(timer)
    watcher?.close()
  }
}

/** How a job ended, or undefined while it runs. */
async function findEnding(folder: JobFolder): Promise<Ending | undefined> {
  const own = attached.get(folder.id)
  if (own) return own.ending
  const runner = folder.read('runner') ?? (await claimUnrecorded(folder))
  // In this order, because a runner writes the ending and then exits.
  const pid = findNamed(runner)
  const ending = folder.ending()
  if (ending) return ending
  // A runner that has been stopped keeps no time limit. To any other, this does nothing.
  if (pid !== undefined) {
    signalProcess(pid, 'SIGCONT')
    return undefined
  }
  const durationMs = lastSignOfLife(folder)
  if (runner === 'none') folder.end({ state: 'unclaimed', durationMs })
  // Nothing keeps the time limit or the output any more, so nothing is left running.
  await endRemains(folder)
  return folder.end({ state: 'lost', durationMs })
}

/**
 * Names the runner of a job that has no record. Its folder may have been deleted under it. Or a start
 * request may still arrive over an old link, which the claim stops.
 */
async function claimUnrecorded(folder: JobFolder): Promise<string | undefined> {
  const living = (await platform.processes()).find(({ argv }) => argv[0] === folder.runnerTitle)
  const runner = living ? nameProcess(living.pid) : 'none'
  return folder.claim(runner) ? runner : folder.read('runner')
}

function endRemains(folder: JobFolder): Promise<void> {
  return endTree({ pid: findNamed(folder.read('command')), mark: folder.id })
}

/** How long the job is known to have run. */
function lastSignOfLife({ path, stdout, stderr }: JobFolder): number {
  const began = lstatSync(join(path, 'runner'), { throwIfNoEntry: false })?.mtimeMs
  if (began === undefined) return 0
  const times = [stdout, stderr].map((log) => log.modifiedAtMs())
  return Math.round(Math.max(began, ...times) - began)
}
