import { randomBytes } from 'node:crypto'
import Type from 'typebox'
import type { Principal } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import { DAY_MS, fromNow } from '../times.js'
import { bound } from '../tools/outcome.js'
import type { ToolRegistry } from '../tools/registry.js'
import { defineTool } from '../tools/tool.js'
import { visibleTo, type Audience, type AudienceColumns } from './audience.js'
import type { Events, GangwayEvent } from './events.js'

const MIGRATIONS = [
  `CREATE TABLE needs (
    id TEXT PRIMARY KEY,
    plugin TEXT NOT NULL,
    computer TEXT NOT NULL,
    key TEXT NOT NULL,
    tool TEXT,
    callerId TEXT,
    since TEXT NOT NULL,
    expiresAt TEXT,
    -- Set when it is dismissed or expires. The row stays, so that raising it again changes nothing.
    closedAt TEXT,
    eventId INTEGER,
    body TEXT NOT NULL,
    UNIQUE (plugin, key, computer)
  ) STRICT`,
]

const MOST_OPEN_PER_PLUGIN = 10_000
const CLOSED_KEPT_MS = 30 * DAY_MS

interface NeedFields {
  kind: 'question' | 'failed' | 'stuck' | 'approval'
  computer: string
  /** One line for a person. */
  summary: string
  /** The agent's name. */
  agent?: string
  paneId?: string
  taskId?: string
  job?: string
  question?: string
  /** `question` is only part of what was asked. */
  cut?: boolean
  questionId?: string
  options?: { label: string; detail?: string }[]
  /** It was inferred from an agent's words, so it may be wrong. */
  guessed?: boolean
  [field: string]: unknown
}

export interface NewNeed extends NeedFields {
  /** Names its cause, among this plugin's needs on this computer. */
  key: string
  audience: Audience
  /** Default: now. */
  since?: string
  /** For one that only reports the past. It closes by itself then. */
  expiresAt?: string
  /** Its cause is out of sight, and may come back. It closes, but if it was dismissed it stays so. */
  dormant?: boolean
}

/** Something that waits for the owner now. */
export interface Need extends NeedFields {
  id: string
  since: string
  /** Its place on the board. */
  url?: string
}

interface NeedRow extends AudienceColumns {
  id: string
  plugin: string
  computer: string
  key: string
  since: string
  expiresAt: string | null
  closedAt: string | null
  eventId: number
  body: string
}

/** The needs of every plugin. Opening one and closing one each make an event. */
export class Needs {
  urlOf: ((need: Need) => string) | undefined
  readonly #db

  readonly dismissTool = defineTool({
    name: 'dismiss_need',
    title: 'Dismiss a need',
    description: 'Closes a need without dealing with its cause.',
    effect: 'control',
    ownerOnly: true,
    input: Type.Object({ id: Type.String({ maxLength: 100 }) }),
    output: Type.Object({ id: Type.String() }),
    run: ({ id }) => {
      if (this.#close('id = ? AND closedAt IS NULL', [id], 'dismissed') > 0) return { id }
      throw new GangwayError(
        'NOT_FOUND',
        'No open need has this id.',
        'It may have closed already.',
      )
    },
  })

  constructor(
    store: Store,
    private readonly clock: Clock,
    private readonly events: Events,
    private readonly tools: ToolRegistry,
  ) {
    this.#db = store.migrate('core/needs', MIGRATIONS)
  }

  /** Raising a need again makes no event. If it is still open, its fields are brought up to date. */
  raise(plugin: string, need: NewNeed): void {
    if (this.#put(plugin, need)) this.#keepWithinLimit(plugin)
  }

  clear(plugin: string, key: string, computer?: string): void {
    const condition = 'plugin = ? AND key = ? AND computer = ifnull(?, computer)'
    this.#close(condition, [plugin, key, computer], 'resolved')
  }

  /** Raises these, and clears the plugin's others on that computer whose keys have this prefix. */
  sync(plugin: string, computer: string, prefix: string, needs: readonly NewNeed[]): void {
    const others = `plugin = ? AND computer = ? AND instr(key, ?) = 1
      AND key NOT IN (SELECT value FROM json_each(?))`
    const keys = JSON.stringify(needs.map(({ key }) => key))
    this.#db.transaction(() => {
      this.#close(others, [plugin, computer, prefix, keys], 'resolved')
      const added = needs.filter((need) => this.#put(plugin, need))
      if (added.length > 0) this.#keepWithinLimit(plugin)
    })()
  }

  /** The open needs that a caller may see, oldest first. */
  list(caller: Principal): Need[] {
    return this.#open()
      .filter(visibleTo(caller, this.tools))
      .map((row) => this.#toNeed(row))
  }

  /** The events that opened the needs which are still open, even if they have been pruned. */
  openingEvents(): GangwayEvent[] {
    return this.#open().map((row) => {
      const need = this.#toNeed(row)
      const { summary, computer, since: time } = need
      return { id: row.eventId, type: 'need.opened', time, computer, summary, need }
    })
  }

  /** Nothing would ever clear the needs of a plugin or a computer that has left the config. */
  keepOnly(plugins: string[], computers: string[]): void {
    const among = 'IN (SELECT value FROM json_each(?))'
    const lists = [plugins, computers].map((names) => JSON.stringify(names))
    this.#close(`plugin NOT ${among} OR computer NOT ${among}`, lists, 'resolved')
  }

  prune(): void {
    // A clock that has jumped ahead hides these for a while, but must not close them.
    const due = this.#select('closedAt IS NULL AND expiresAt <= ?', fromNow())
    for (const { id, since, expiresAt } of due) {
      const lifeMs = Math.max(0, Date.parse(expiresAt ?? '') - Date.parse(since) || 0)
      if (since <= this.clock.cutoffTime(lifeMs)) this.#close('id = ?', [id], 'expired')
    }
    this.#close('closedAt < ?', [this.clock.cutoffTime(CLOSED_KEPT_MS)], 'resolved')
  }

  /** Returns whether it is new. */
  #put(plugin: string, { dormant, ...need }: NewNeed): boolean {
    const { key, audience, since, expiresAt, computer, ...fields } = need
    if (dormant) {
      const open = 'plugin = ? AND key = ? AND computer = ? AND closedAt IS NULL'
      this.#close(open, [plugin, key, computer], 'resolved')
      return false
    }
    if (expiresAt !== undefined && expiresAt <= fromNow()) return false
    const body = JSON.stringify(bound(fields))
    const [known] = this.#select('plugin = ? AND key = ? AND computer = ?', plugin, key, computer)
    if (known) {
      if (known.body !== body && known.closedAt === null)
        this.#db.prepare('UPDATE needs SET body = ? WHERE id = ?').run(body, known.id)
      return false
    }
    const { tool, callerId } = audience
    const id = `need_${randomBytes(6).toString('hex')}`
    const row = { id, plugin, computer, key, tool, callerId, since: since ?? fromNow(), body }
    this.#db.transaction(() => {
      const need = this.#toNeed(row)
      const { summary } = need
      const event = this.events.emit({ type: 'need.opened', summary, computer, audience, need })
      this.#db
        .prepare(
          `INSERT INTO needs (id, plugin, computer, key, tool, callerId, since, expiresAt, eventId, body)
           VALUES (@id, @plugin, @computer, @key, @tool, @callerId, @since, @expiresAt, @eventId, @body)`,
        )
        .run({ ...row, expiresAt, eventId: event?.id })
    })()
    return true
  }

  /** Every need opens, and so is told. Past the limit guesses give way, then failures, and then the oldest. */
  #keepWithinLimit(plugin: string): void {
    const open = 'plugin = ? AND closedAt IS NULL'
    const count = this.#db.prepare<[string], number>(`SELECT count(*) FROM needs WHERE ${open}`)
    const excess = (count.pluck().get(plugin) ?? 0) - MOST_OPEN_PER_PLUGIN
    const order = "body ->> 'guessed' IS 1 DESC, body ->> 'kind' = 'failed' DESC, since, rowid"
    if (excess > 0) this.#close(`${open} ORDER BY ${order} LIMIT ?`, [plugin, excess], 'expired')
  }

  /** Returns how many matched. A resolved need is forgotten, so that its cause can come again. */
  #close(condition: string, values: unknown[], reason: 'resolved' | 'dismissed' | 'expired') {
    const rows = this.#select(condition, ...values)
    const close = this.#db.transaction((row: NeedRow) => {
      const { id, computer } = row
      if (reason === 'resolved') this.#db.prepare('DELETE FROM needs WHERE id = ?').run(id)
      else this.#db.prepare('UPDATE needs SET closedAt = ? WHERE id = ?').run(fromNow(), id)
      if (row.closedAt !== null) return
      const need = this.#toNeed(row)
      const audience = { tool: row.tool ?? undefined, callerId: row.callerId ?? undefined }
      const summary = `No longer waiting: ${need.summary}`
      // A plugin that stops listing a need because of its age has not seen its cause go.
      const hasExpired = row.expiresAt !== null && row.expiresAt <= fromNow()
      const details = { reason: hasExpired ? 'expired' : reason, need }
      this.events.emit({ type: 'need.closed', summary, computer, audience, ...details })
    })
    for (const row of rows) close(row)
    return rows.length
  }

  #open(): NeedRow[] {
    const open = 'closedAt IS NULL AND (expiresAt IS NULL OR expiresAt > ?) ORDER BY since, rowid'
    return this.#select(open, fromNow())
  }

  #select(condition: string, ...values: unknown[]): NeedRow[] {
    const query = `SELECT * FROM needs WHERE ${condition}`
    return this.#db.prepare<unknown[], NeedRow>(query).all(...values)
  }

  #toNeed({
    id,
    computer,
    since,
    body,
  }: Pick<NeedRow, 'id' | 'computer' | 'since' | 'body'>): Need {
    const need = { id, ...(JSON.parse(body) as NeedFields), computer, since }
    return { ...need, url: this.urlOf?.(need) }
  }
}
