// opencode's sessions, from its service.
import type { IncomingMessage } from 'node:http'
import {
  defineChannel,
  fieldAt,
  listAt,
  textAt,
  until,
  type Answered,
  type Channel,
  type Delivery,
  type Reply,
  type Session,
  type Site,
} from '../../../channels/index.js'
import { Claim, CLAIM_MS } from '../../../processes/folder-logs.js'
import type { Run } from '../../../processes/runs.js'
import { answerFor, decisionFor } from './dialogs.js'
import { Refusal, Service, sessionPath, stateFolder } from './service.js'
import { readSessions, type Known } from './snapshot.js'
import { Tabs } from './tabs.js'

const CONFIRM_MS = 5000
/** The net for an event that is missed. */
const STALE_MS = 15_000
const TAB_MS = 600
const EVENTS = [
  ...['created', 'deleted', 'moved'].map((what) => `session.${what}`),
  ...['started', 'succeeded', 'failed', 'interrupted'].map((how) => `session.execution.${how}`),
  ...['permission.asked', 'permission.replied', 'form.created', 'form.replied', 'form.cancelled'],
]

class OpencodeChannel implements Channel {
  #link: { service: Service; events: IncomingMessage } | undefined
  #known: Known[] = []
  #readAt = -Infinity

  constructor(private readonly site: Site) {}

  async look(): Promise<Session[]> {
    const service = await this.#connect()
    if (!service) return []
    this.site.around.wake(STALE_MS)
    if (performance.now() - this.#readAt >= STALE_MS) await this.#read(service)
    const terminals = await this.#terminals()
    const tabs = await this.site.keep('tabs', () => new Tabs(this.site)).read()
    if (terminals.length > 0) this.site.around.wake(CLAIM_MS)
    const runs = this.#match(terminals, tabs)
    return this.#known.flatMap(
      ({ id, folder, madeAt, usedAt, changedAt, isBusy, open }): Session[] => {
        const run = runs.get(id)
        const here = terminals.filter((each) => each.folder === folder)
        const isInTab = tabs.has(id) && here.some(({ claim }) => claim.since <= usedAt)
        if (!run && !isBusy && !isInTab) return []
        // Until its tab is written, it would seem to be an agent apart from its terminal.
        if (!run && here.length > 0 && Math.abs(Date.now() - madeAt) < TAB_MS) {
          this.site.around.wake(TAB_MS / 4)
          return []
        }
        const may = ['message', 'interrupt', open?.ask.unanswerable ? [] : 'answer'] as const
        const state = isBusy ? 'working' : 'idle'
        return [{ id, run, folder, state, changedAt, ask: open?.ask, may: may.flat() }]
      },
    )
  }

  async answer(id: string, replies: readonly Reply[]): Promise<Answered> {
    const { open } = this.#find(id) ?? {}
    if (!open) return 'overtaken'
    try {
      await this.#post(open.path, open.form ? answerFor(open.form, replies) : decisionFor(replies))
      return 'answered'
    } catch (error) {
      if (!(error instanceof Refusal)) return 'unconfirmed'
      if ([404, 409].includes(error.status)) return 'overtaken'
      throw error
    }
  }

  async message(id: string, text: string): Promise<Delivery> {
    const { isBusy, changedAt } = this.#find(id) ?? {}
    try {
      const taken = await this.#post(sessionPath(id, 'prompt'), { text, delivery: 'queue' })
      if (textAt(taken, 'data', 'sessionID') !== id) return 'unconfirmed'
    } catch (error) {
      if (error instanceof Refusal) throw error
      return 'unconfirmed'
    }
    if (isBusy) return 'queued'
    await until(() => this.#find(id)?.changedAt !== changedAt, CONFIRM_MS)
    return 'submitted'
  }

  async interrupt(id: string): Promise<boolean> {
    const reply = await this.#post(sessionPath(id, 'interrupt'), {})
    if ((fieldAt(reply, 'interrupted') ?? fieldAt(reply, 'data', 'interrupted')) !== true)
      return false
    return (await until(() => !this.#find(id)?.isBusy, CONFIRM_MS)) ?? false
  }

  /** The last rule that covers every command decides. With its default rules, none asks. */
  async bypassesPermissions(id: string): Promise<boolean> {
    const { agent = '', folder = '', permissions = [] } = this.#find(id) ?? {}
    const terminals = (await this.#terminals()).filter((each) => each.folder === folder)
    if (terminals.some(({ run }) => run.processes.some(({ argv }) => argv.includes('--auto'))))
      return true
    const place = new URLSearchParams({ 'location[directory]': folder }).toString()
    const read = await this.#link?.service.get(`/api/agent/${encodeURIComponent(agent)}?${place}`)
    const rule = [...listAt(read, 'data', 'permissions'), ...permissions].findLast(
      (each) =>
        ['*', 'shell'].includes(textAt(each, 'action') ?? '') && textAt(each, 'resource') === '*',
    )
    return !['ask', 'deny'].includes(textAt(rule, 'effect') ?? '')
  }

  close(): void {
    this.#link?.events.destroy()
    this.#link = undefined
  }

  async #connect(): Promise<Service | undefined> {
    const { home, around } = this.site
    const folder = stateFolder(home, around.machine)
    this.site.watch(folder)
    const service = await Service.find(folder)
    if (this.#link?.service.url !== service?.url || this.#link?.events.destroyed) this.close()
    if (!service || this.#link) return service
    const onNews = () => {
      this.#readAt = -Infinity
      around.wake(0)
    }
    const events = await service.events(EVENTS)
    events.on('data', (chunk: Buffer) => chunk.includes('data:') && onNews())
    // A stream that keeps ending must not make it spin.
    events.on('error', () => undefined).on('close', () => around.wake(1000))
    this.#link = { service, events }
    this.#readAt = -Infinity
    return service
  }

  async #read(service: Service): Promise<void> {
    const before = this.#known
    this.#readAt = performance.now()
    this.#known = await readSessions(service).catch((error: unknown) => {
      this.#readAt = -Infinity
      throw error
    })
    // A terminal tells of itself only by using a session.
    const isUsedAnew = ({ id, usedAt }: Known) =>
      before.find((each) => each.id === id)?.usedAt !== usedAt
    if (this.#known.some(isUsedAnew)) await this.site.around.processes.search()
  }

  async #terminals() {
    const { processes } = this.site.around
    const runs = (await this.site.runs()).filter(({ isHeadless }) => !isHeadless)
    const terminals = runs.map(async (run) => {
      const { since, folder } = await processes.placeOf(run)
      const { current: named } = await processes.sessionsOf(run)
      return { run, folder, claim: this.site.keep(run.id, () => new Claim(since, named)) }
    })
    return Promise.all(terminals)
  }

  /** The service does not know which terminal shows a session, so only folders, tabs and times tell. */
  #match(
    terminals: { run: Run; folder: string | undefined; claim: Claim }[],
    tabs: ReadonlyMap<string, number>,
  ): Map<string, Run> {
    const runs = new Map<string, Run>()
    // One that has no session yet has the first right to a new one.
    const inTurn = terminals.toSorted(
      (a, b) => Number(Boolean(a.claim.id)) - Number(Boolean(b.claim.id)),
    )
    for (const { run, folder, claim } of inTurn) {
      const rivals = terminals.filter((each) => each.folder === folder && each.run !== run)
      const used = this.#known
        .filter((each) => each.folder === folder && tabs.has(each.id))
        .map((each) => ({ ...each, usedAt: Math.max(each.usedAt, tabs.get(each.id) ?? 0) }))
        .sort((a, b) => b.usedAt - a.usedAt)
      claim.update(
        used,
        rivals.map((each) => each.claim),
        Date.now(),
      )
      if (claim.id !== undefined) runs.set(claim.id, run)
    }
    return runs
  }

  #find(id: string): Known | undefined {
    return this.#known.find((each) => each.id === id)
  }

  async #post(path: string, body: object): Promise<unknown> {
    if (!this.#link) throw new Refusal(410)
    return this.#link.service.post(path, body).finally(() => (this.#readAt = -Infinity))
  }
}

export const run = defineChannel((site) => new OpencodeChannel(site))
