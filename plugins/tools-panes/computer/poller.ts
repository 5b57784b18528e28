// The computer's half of the watcher. It polls tmux, reads the panes that have had output, and tells
// the gateway what has changed.
import { setTimeout as sleep } from 'node:timers/promises'
import { Mutex } from 'async-mutex'
import { isAlive } from 'gangway-mcp/agents/processes'
import { Loop } from 'gangway-mcp/loop'
import type { PaneStatus, Update } from '../protocol.js'
import { shorten } from '../screen/text.js'
import type { Look, Panes } from './panes.js'
import type { Listed } from './tmux.js'

const POLL_MS = { hurried: 200, usual: 750, withoutPanes: 1500 }
/** A screen has settled once it has stayed the same for this long, which is over a spinner's frame. */
const SETTLE_MS = 180
/** An agent may say that it is asking some time before it draws the dialog. */
const ANNOUNCED_MS = 2500
/** tmux gives the time of output in whole seconds, and a status file may be written a little later. */
const ACTIVE_MS = 2500
/** Even a silent pane is read this often, since its folder or its agent's status file may change. */
const STALE_MS = 15_000
const SESSION_KNOWN_MS = 1000
const MOST_SETTLING_POLLS = 3
const TITLE_CHARS = 300
const LINE_CHARS = 200
const MOST_WRAPPED_ROWS = 8

type Placement = Pick<PaneStatus, 'tabs' | 'isAttended'> & Pick<Listed, 'activeAt' | 'layout'>

/** One pane, from poll to poll. */
interface Tracked {
  place: Placement
  look?: Look
  openedAt: number
  lookedAt: number
  /** When its picture last changed, and how often it has since it was last settled. */
  changedAt: number
  changes: number
  session?: { id: string | undefined; run: string | undefined; at: number }
  /** The last conclusion, which stands while the screen settles. */
  status?: Omit<PaneStatus, 'tabs' | 'isAttended' | 'isOutdated'>
  isSettling: boolean
  sent?: { whole: string; gist: string }
}

export class Poller {
  #tracked = new Map<string, Tracked>()
  #version = 0
  #sentIds: string | undefined
  #emit: ((update: Update) => void) | undefined
  #hurries = 0
  #loop: Loop | undefined
  /** Polls run one at a time, and all who ask during one share the next. */
  readonly #polling = new Mutex()
  #next: Promise<void> | undefined

  constructor(private readonly panes: Panes) {}

  async watch(emit: (update: Update) => void, signal: AbortSignal): Promise<undefined> {
    await this.#pollUntilSettled()
    this.#emit = emit
    this.#sentIds = undefined
    for (const each of this.#tracked.values()) each.sent = undefined
    this.#report(true)
    this.#loop = new Loop({
      run: async () => {
        await this.#poll()
        this.#report(false)
        return this.#pause()
      },
    })
    try {
      await this.#loop.startUntilFailure(signal)
    } finally {
      if (this.#emit === emit) this.#emit = undefined
    }
  }

  hurry(signal: AbortSignal): Promise<undefined> {
    this.#hurries++
    this.#loop?.wake()
    return new Promise((resolve) => {
      const end = () => {
        this.#hurries--
        resolve(undefined)
      }
      if (signal.aborted) end()
      else signal.addEventListener('abort', end)
    })
  }

  async refresh(): Promise<number> {
    this.panes.servers.searchSoon()
    await this.#pollUntilSettled()
    this.#report(true)
    return this.#version
  }

  #pause(): number {
    if (this.#hurries > 0 || this.#isSettling()) return POLL_MS.hurried
    return this.#tracked.size > 0 ? POLL_MS.usual : POLL_MS.withoutPanes
  }

  #isSettling(): boolean {
    return [...this.#tracked.values()].some(({ isSettling }) => isSettling)
  }

  async #pollUntilSettled(): Promise<void> {
    await this.#poll()
    for (let polls = 0; polls < MOST_SETTLING_POLLS && this.#isSettling(); polls++) {
      await sleep(SETTLE_MS)
      await this.#poll()
    }
  }

  #poll(): Promise<void> {
    this.#next ??= this.#polling.runExclusive(() => {
      this.#next = undefined
      return this.#pollNow()
    })
    return this.#next
  }

  async #pollNow(): Promise<void> {
    const tracked = new Map<string, Tracked>()
    const due: string[] = []
    for (const [paneId, place] of placements(await this.panes.servers.list())) {
      const known = this.#tracked.get(paneId)
      if (!known || isDue(known, place)) due.push(paneId)
      const fresh = {
        place,
        openedAt: Date.now(),
        lookedAt: 0,
        changedAt: 0,
        changes: 0,
        isSettling: false,
      }
      tracked.set(paneId, Object.assign(known ?? fresh, { place }))
    }
    const at = Date.now()
    const looks = await this.panes.look(due)
    await Promise.all(looks.map((look) => this.#note(tracked.get(look.capture.paneId), look, at)))
    const seen = new Set(looks.map(({ capture }) => capture.paneId))
    for (const paneId of due) if (!seen.has(paneId)) tracked.delete(paneId)
    for (const paneId of this.#tracked.keys()) if (!tracked.has(paneId)) this.panes.forget(paneId)
    this.#tracked = tracked
    this.#version++
  }

  async #note(pane: Tracked | undefined, look: Look, at: number): Promise<void> {
    if (!pane) return
    const { reading, running, run, statusFile } = look
    const before = pane.look?.reading
    if (!before) {
      // At first sight, only the time of the last output tells whether the screen is still.
      if (at - pane.place.activeAt < ACTIVE_MS) Object.assign(pane, { changedAt: at, changes: 1 })
    } else if (before.state !== reading.state) Object.assign(pane, { changedAt: at, changes: 1 })
    else if (signature(pane.look) !== signature(look)) {
      Object.assign(pane, { changedAt: at, changes: pane.changes + 1 })
    } else if (at - pane.changedAt >= (isAnnounced(look) ? ANNOUNCED_MS : SETTLE_MS))
      pane.changes = 0
    Object.assign(pane, { look, lookedAt: at })

    const { session } = pane
    if (running && (session?.run !== run || at - (session?.at ?? 0) > SESSION_KNOWN_MS)) {
      const { current } = await this.panes.processes.sessionsOf(running)
      pane.session = { id: current, run, at }
    }
    // A screen that was caught half drawn may look idle, or show half a dialog.
    const mayMislead =
      reading.state === 'blocked' ||
      (!statusFile && (reading.state === 'idle' || reading.state === 'unknown'))
    const isMoving = mayMislead && !isAnnounced(look) && pane.changes > 2
    pane.isSettling = mayMislead && pane.changes > 0 && !isMoving
    if (pane.isSettling && (pane.status || at - pane.openedAt < 2 * SETTLE_MS)) return
    const sessionId = running && (statusFile?.sessionId ?? pane.session?.id)
    const home = running && (await this.panes.processes.otherHomeOf(running))
    pane.status = { ...conclude(look, isMoving && reading.state !== 'blocked', sessionId), home }
  }

  /** Unless `inFull`, a change that matters only to someone who is looking is kept for later. */
  #report(inFull: boolean): void {
    if (!this.#emit) return
    const changed: PaneStatus[] = []
    const paneIds: string[] = []
    for (const [paneId, pane] of this.#tracked) {
      if (!pane.status) continue
      paneIds.push(paneId)
      const { tabs, isAttended } = pane.place
      const isOutdated = pane.look?.reading.state !== pane.status.shownState
      const status = { ...pane.status, tabs, isAttended, isOutdated }
      const whole = JSON.stringify(status)
      if (whole === pane.sent?.whole) continue
      const gist = JSON.stringify({
        ...status,
        title: 0,
        evidence: 0,
        picture: 0,
        lastLine: 0,
        lastLineStart: 0,
      })
      if (!inFull && this.#hurries === 0 && gist === pane.sent?.gist) continue
      pane.sent = { whole, gist }
      changed.push(status)
    }
    const isSameList = paneIds.join() === this.#sentIds
    this.#sentIds = paneIds.join()
    if (!inFull && isSameList && changed.length === 0) return
    this.#emit({
      version: this.#version,
      at: Date.now(),
      paneIds: isSameList ? undefined : paneIds,
      changed,
    })
  }
}

function placements(listed: readonly Listed[]): Map<string, Placement> {
  const places = new Map<string, Placement>()
  for (const { paneId, tab, activeAt, layout, isAttended } of listed) {
    const known = places.get(paneId)
    if (known) known.tabs.push(tab)
    else places.set(paneId, { tabs: [tab], activeAt, layout, isAttended })
  }
  return places
}

function isDue({ place, look, lookedAt, changes }: Tracked, now: Placement): boolean {
  return (
    changes > 0 ||
    now.activeAt + ACTIVE_MS > lookedAt ||
    now.layout !== place.layout ||
    Date.now() - lookedAt > STALE_MS ||
    look?.running?.processes.every(({ pid }) => isAlive(pid)) === false
  )
}

function isAnnounced({ reading, statusFile }: Look): boolean {
  return statusFile?.state === 'blocked' && reading.composer !== undefined
}

/** What must stay the same for a screen to count as still. Titles and timers move over a dialog. */
function signature(look: Look | undefined): string {
  const { dialog, picture } = look?.reading ?? {}
  if (!dialog) return picture ?? ''
  if (look && isAnnounced(look)) return dialog.context
  return [dialog.subject, dialog.context, ...dialog.items.map(({ label }) => label)].join()
}

function conclude(look: Look, isMoving: boolean, sessionId: string | undefined) {
  const { capture, running, run, reading, rows, statusFile } = look
  const { state, evidence, dialog, failure, picture, composer } = reading
  return {
    paneId: capture.paneId,
    title: shorten(capture.title, TITLE_CHARS),
    givenName: capture.givenName && shorten(capture.givenName, TITLE_CHARS),
    folder: capture.folder,
    agent: running?.kind.program,
    run,
    sessionId,
    // A screen that keeps changing is working, whatever its spinner looks like.
    state: isMoving ? 'working' : state,
    evidence: isMoving ? 'the screen is changing' : evidence,
    shownState: state,
    hasStatusFile: statusFile !== undefined,
    isHeadless: running?.isHeadless,
    dialog,
    failure,
    picture,
    hasDraft: Boolean(composer?.draft),
    lastLine: running ? undefined : shorten(rows.at(-1) ?? '', LINE_CHARS),
    lastLineStart: running ? undefined : fullRowsAboveLast(rows, capture.width),
    size: `${capture.width}x${capture.height}`,
  }
}

function fullRowsAboveLast(rows: readonly string[], width: number): string | undefined {
  const above = rows.slice(-1 - MOST_WRAPPED_ROWS, -1)
  return above.slice(above.findLastIndex((row) => row.length < width) + 1).join('') || undefined
}
