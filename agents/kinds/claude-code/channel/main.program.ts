import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import {
  defineChannel,
  type Channel,
  type Reply,
  type Session,
  type Site,
} from '../../../channels/index.js'
import { readPart } from '../../../processes/files.js'
import { waitingHooks } from './hooks.js'
import { ClaudeSession } from './session.js'
import { isSetUp, setUp } from './set-up.js'
import { parseStatus } from './status.js'

const STATUS_BYTES = 256 * 1024
/** A status file that makes no sense for longer than this is not merely being rewritten. */
const REWRITE_MS = 1500

class ClaudeChannel implements Channel {
  problem: string | undefined
  #sessions: ClaudeSession[] = []

  constructor(private readonly site: Site) {}

  async look(): Promise<Session[]> {
    const { site } = this
    const folder = join(site.home, 'sessions')
    site.watch(folder)
    this.problem = undefined
    const names = (await readdir(folder).catch(() => [])).filter((name) => /^\d+\.json$/.test(name))
    const found = await Promise.all(names.map((name) => this.#read(folder, name)))
    this.#sessions = found.filter((each) => each !== undefined)
    if (this.#sessions.length === 0) return []

    const hasHook = isSetUp(site.home, site.around.ownFolder)
    const hooks = hasHook ? await waitingHooks(site) : []
    const hooksOf = ({ run }: ClaudeSession) =>
      hooks.filter((hook) => run.processes.some(({ pid }) => pid === hook.pid))
    return Promise.all(this.#sessions.map((each) => each.look(hooksOf(each), hasHook)))
  }

  async answer(sessionId: string, replies: readonly Reply[]) {
    return (await this.#find(sessionId)?.answer(replies)) ?? 'overtaken'
  }

  async message(sessionId: string, text: string) {
    return (await this.#find(sessionId)?.message(text)) ?? 'unconfirmed'
  }

  async bypassesPermissions(sessionId: string) {
    return (await this.#find(sessionId)?.bypassesPermissions()) ?? true
  }

  #find(sessionId: string): ClaudeSession | undefined {
    return this.#sessions.find(({ status }) => status.sessionId === sessionId)
  }

  async #read(folder: string, name: string): Promise<ClaudeSession | undefined> {
    const { site } = this
    const pid = parseInt(name)
    const run = await site.around.processes.runOf(pid)
    if (!run) return undefined
    const known = site.keep<{ session?: ClaudeSession; badSince?: number }>(run.id, () => ({}))
    const status = parseStatus(await readPart(join(folder, name), STATUS_BYTES))
    if (!status) {
      known.badSince ??= performance.now()
      site.around.wake(REWRITE_MS)
      if (performance.now() - known.badSince < REWRITE_MS) return known.session
      this.problem = `Its status file ${join(folder, name)} makes no sense.`
      return undefined
    }
    known.badSince = undefined
    // A crash leaves the file behind, and its pid may be used again. `ps` pads the day with a space.
    const { startedAt = '' } = run.processes.find((each) => each.pid === pid) ?? {}
    if (status.procStart?.replaceAll(' ', '') !== startedAt.replaceAll(' ', '')) return undefined
    known.session ??= new ClaudeSession(site, run, status)
    known.session.status = status
    return known.session
  }
}

export const run = defineChannel((site) => new ClaudeChannel(site), setUp)
