// Codex's threads: through its daemon where they run in it, and otherwise from their logs.
import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, GangwayError, messageOf } from 'gangway-mcp/program'
import {
  defineChannel,
  fieldAt,
  parseJson,
  textAt,
  until,
  type Ask,
  type Channel,
  type Reply,
  type Session,
  type Site,
} from '../../../channels/index.js'
import { readPart } from '../../../processes/files.js'
import { isAlive, type Run } from '../../../processes/runs.js'
import type { Message } from './daemon.js'
import { byFolder, heldBy, readLog } from './from-logs.js'
import { askOf, EDIT, unknownAsk } from './requests.js'
import * as steering from './steering.js'
import { portsOf } from './terminals.js'
import { Threads } from './threads.js'

const LOCKS = 'thread-writer-locks'
const SOCKET = 'app-server-control/app-server-control.sock'
const RETRY_MS = 2000
/** A request is replayed just after its flag shows, and its call is logged at about the same time. */
const RECORD_MS = 1000

class CodexChannel implements Channel {
  problem: string | undefined
  #threads: Threads | undefined
  #triedAt = -Infinity
  #locks: string[] = []
  #runIds = ''
  /** Of each thread, at the last look. */
  #shown = new Map<string, { run?: Run; request?: Message }>()

  constructor(private readonly site: Site) {}

  async look(): Promise<Session[]> {
    await this.#seeLocks()
    const terminals = (await this.site.runs()).filter(({ isHeadless }) => !isHeadless)
    const alone = await Promise.all(terminals.map((run) => heldBy(this.site, run)))
    const served = terminals.filter((_, at) => !alone[at])
    const sessions = alone.filter((each) => each !== undefined)
    try {
      const threads = await this.#connect()
      if (threads) return [...sessions, ...(await this.#inDaemon(threads, served))]
    } catch (error) {
      this.#threads?.daemon.close()
      this.#threads = undefined
      this.problem = `Its daemon cannot be used: ${messageOf(error)}.`
    }
    return [...sessions, ...(this.problem ? await byFolder(this.site, served) : [])]
  }

  async answer(id: string, replies: readonly Reply[]) {
    const { request } = this.#shown.get(id) ?? {}
    return request ? steering.answer(this.#connected(), request, replies) : 'overtaken'
  }

  message(id: string, text: string) {
    return steering.message(this.#connected(), id, text)
  }

  interrupt(id: string) {
    return steering.interrupt(this.#connected(), id)
  }

  bypassesPermissions(id: string) {
    const argv = this.#shown.get(id)?.run?.processes.flatMap((each) => each.argv) ?? []
    return steering.hasNoSandbox(this.#connected(), id, argv)
  }

  close(): void {
    this.#threads?.daemon.close()
  }

  /** Every open thread has a lock, so a new one means that a program may have started. */
  async #seeLocks(): Promise<void> {
    const folder = join(this.site.home, LOCKS)
    this.site.watch(folder)
    const names = await readdir(folder).catch(() => [])
    const locks = names.flatMap((name) => /^([\da-f-]{36})\.lock$/.exec(name)?.[1] ?? [])
    if (locks.join() !== this.#locks.join()) await this.site.around.processes.search()
    this.#locks = locks
  }

  /** Undefined while there is no daemon. Gangway never starts one. */
  async #connect(): Promise<Threads | undefined> {
    const { failure } = this.#threads?.daemon ?? {}
    if (this.#threads && !failure) return this.#threads
    this.#threads = undefined
    const path = join(this.site.home, SOCKET)
    if (this.#locks.length > 0) this.site.around.wake(RETRY_MS)
    if (this.#locks.length === 0 || !existsSync(path)) return (this.problem = undefined)
    const isTooSoon = performance.now() - this.#triedAt < RETRY_MS / 2
    if (isTooSoon && failure) throw failure
    if (isTooSoon || (await this.#isUnused())) return undefined
    this.#triedAt = performance.now()
    const wake = () => this.site.around.wake(0)
    this.#threads = await Threads.connect(path, wake).catch((error: unknown) => {
      // A daemon that was killed leaves its socket behind.
      if (codeOf(error) !== 'ECONNREFUSED') throw error
      return undefined
    })
    this.problem = undefined
    return this.#threads
  }

  /** A daemon takes its first client's name, and puts it on all of the owner's later threads. */
  async #isUnused(): Promise<boolean> {
    const { home, around } = this.site
    const file = parseJson(await readPart(join(home, 'app-server-daemon/daemon.pid'), 4096))
    const pid = Number(fieldAt(file, 'pid'))
    if (!(pid > 0) || !isAlive(pid)) return false
    return !(await around.machine.openFiles(pid)).some((path) => /\/[\da-f-]{36}\.lock$/.test(path))
  }

  #connected(): Threads {
    if (this.#threads) return this.#threads
    throw new GangwayError('NO_CHANNEL', 'Nothing was done: Codex’s daemon has gone.', 'Try again.')
  }

  async #inDaemon(threads: Threads, terminals: Run[]): Promise<Session[]> {
    // A thread that is resumed while it is still loaded moves to another terminal.
    const runIds = terminals.map(({ id }) => id).join()
    if (runIds !== this.#runIds) for (const thread of threads.roots) thread.port = undefined
    this.#runIds = runIds
    await threads.catchUp()
    if (threads.roots.some(({ port }) => port === undefined)) this.site.around.wake(RETRY_MS)
    const runs = await this.#byPort(terminals)
    const { roots } = threads
    const unclaimed = terminals.filter(
      (run) => !roots.some(({ port = 0 }) => runs.get(port) === run),
    )
    const shown = new Map<string, { run?: Run; request?: Message }>()
    const sessions = roots.map(async (thread): Promise<Session[]> => {
      const { id, port = 0, usedAt, about } = thread
      // After `/new` two threads name one terminal, until the old one is unloaded.
      const isLeft = roots.some((other) => other.port === port && other.usedAt > usedAt)
      // One that an editor began has no port, even while a terminal shows it.
      const resumedIn = () => unclaimed.find(({ processes: [{ argv }] }) => argv.includes(id))
      const run = port === 0 ? resumedIn() : isLeft ? undefined : runs.get(port)
      const family = threads.familyOf(id)
      const isBusy = family.some(({ status }) => status === 'active')
      if (!run && !isBusy && !existsSync(about?.log ?? '')) return []
      const { ask, request } = await this.#dialogIn(threads, id)
      shown.set(id, { run, request })
      const changedAt = Math.max(...family.map((each) => each.changedAt))
      const session = { id, run, folder: about?.folder, changedAt }
      if (port > 0 && !run && !isBusy) return [{ ...session, state: 'ended' }]
      const may = ['message', 'interrupt', ask?.unanswerable ? [] : 'answer'] as const
      return [{ ...session, state: isBusy ? 'working' : 'idle', ask, may: may.flat() }]
    })
    const found = (await Promise.all(sessions)).flat()
    this.#shown = shown
    return found
  }

  /** Its request, and the log's record of it, are waited for. A gap would close the need of an open dialog. */
  async #dialogIn(threads: Threads, id: string): Promise<{ ask?: Ask; request?: Message }> {
    const family = threads.familyOf(id)
    const isWaiting = () => family.some((each) => each.isWaiting)
    const restMs = () => Math.max(...family.map((each) => each.changedAt)) + RECORD_MS - Date.now()
    await until(() => !isWaiting() || threads.requestsOf(id).length > 0, restMs())
    const [request] = threads.requestsOf(id)
    if (!request) return isWaiting() ? { ask: unknownAsk(id) } : {}
    // Of an edit, the request has only ids, and the notification with its diff came before the subscription.
    const asker = family.find((each) => each.id === textAt(request.params, 'threadId'))
    const log = request.method === EDIT ? asker?.about?.log : undefined
    const read = async (path: string) =>
      (await readLog(this.site, path)).pending.get(textAt(request.params, 'itemId'))
    return {
      request,
      ask: askOf(request, log ? await until(() => read(log), restMs()) : undefined),
    }
  }

  async #byPort(terminals: readonly Run[]): Promise<Map<number, Run>> {
    const runs = new Map<number, Run>()
    for (const run of terminals) {
      const known = this.site.keep(`ports ${run.id} ${this.#locks.join()}`, () => ({ ports: [0] }))
      if (!known.ports.some(Boolean))
        known.ports = (await Promise.all(run.processes.map(({ pid }) => portsOf(pid)))).flat()
      for (const port of known.ports) runs.set(port, run)
    }
    return runs
  }
}

export const run = defineChannel((site) => new CodexChannel(site))
