import { basename, dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { keepRunning, Loop, type Rest } from 'gangway-mcp/loop'
import { escapeGlob, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { isDraft, type MailDirs } from './mailbox.js'
import { MAX_REPLY_BYTES, signatureOf, type Replies } from './replies.js'

/** A file is read once it has been left alone this long, because not every agent writes and then renames. */
const SETTLE_MS = 150
const FILES_A_READ = 200
/** Long enough for the watch on all outboxes to have found a new one. */
const EARLY_WATCH_MS = 3000
/** A watch can lose reports when the system is swamped, so every outbox is also read this often. */
const SWEEP_MS = 5 * 60_000
const BACK_OFF = { firstMs: 1000, longestMs: 10_000 }

interface Settling {
  dueAt: number
  /** Its size and time, if a scan found it. A watch's report has neither. */
  signature?: string
}

/** Reads replies from one computer's outboxes for as long as one link lasts. It writes nothing there. */
export class OutboxWatcher {
  /** In the order in which they fall due. */
  readonly #settling = new Map<string, Settling>()
  /** Each outbox's modification time when it was last read through. */
  readonly #outboxes = new Map<string, string>()
  readonly #scans = new Set<Promise<void>>()
  readonly #reader = new Loop({
    run: () => this.#readDue(),
    backOff: BACK_OFF,
    onError: () => {
      // The files of that read are forgotten, so every outbox needs another look.
      this.#outboxes.clear()
      this.#sweep.wake()
    },
  })
  readonly #sweep = new Loop({
    run: () => this.catchUp({ thorough: true }),
    everyMs: SWEEP_MS,
    onError: (error) => this.onError(error),
  })
  #isReading = false

  constructor(
    private readonly computer: Computer,
    private readonly dirs: MailDirs,
    private readonly replies: Replies,
    private readonly linked: AbortSignal,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Until the link ends. */
  async run(): Promise<void> {
    const { linked, onError } = this
    // A watch ends early if the computer refuses it, as it does while it has no machine id.
    const watch = async (signal: AbortSignal) => this.#watch(await this.#allOutboxes(), signal)
    await Promise.all([
      keepRunning(watch, { signal: linked, backOff: BACK_OFF, onError }),
      this.#reader.start(linked),
      this.#sweep.start(linked),
    ])
  }

  /** For an outbox that was just made: its first reply should not wait for the main watch to find it. */
  expect(outbox: string): void {
    if (this.#outboxes.has(outbox)) return
    this.#outboxes.set(outbox, '')
    this.#watch(escapeGlob(outbox), AbortSignal.timeout(EARLY_WATCH_MS)).catch(this.onError)
  }

  /** Resolves once what is in the outboxes now has been stored. `thorough` scans unchanged ones too. */
  async catchUp({ thorough = false } = {}): Promise<void> {
    const glob = await this.#allOutboxes()
    const outboxes = await this.computer.files.scan([glob], { followLink: false })
    const changed = () =>
      outboxes.filter(({ path, modifiedAt }) => (this.#outboxes.get(path) ?? '') < modifiedAt)
    // The watch's report is probably on its way, and reading that is far cheaper than a whole folder.
    if (changed().length > 0) await sleep(SETTLE_MS / 3)
    await this.#idle()
    for (const { path } of thorough ? outboxes : changed()) this.#scanOutbox(path)
    await this.#idle()
  }

  async #allOutboxes(): Promise<string> {
    return `${escapeGlob(await this.dirs.on(this.computer))}/*/outbox`
  }

  async #idle(): Promise<void> {
    await Promise.all(this.#scans)
    while ((this.#isReading || this.#settling.size > 0) && !this.linked.aborted) {
      await this.#reader.nextRound()
      const { error } = this.#reader
      if (error !== undefined) throw new Error('Replies could not be read.', { cause: error })
    }
  }

  async #watch(glob: string, until: AbortSignal): Promise<void> {
    const dir = await this.dirs.on(this.computer)
    const onChange = (paths: string[]) => {
      for (const path of paths) {
        if (dirname(dirname(path)) === dir) this.#scanOutbox(path)
        else this.#settle(path)
      }
    }
    await this.computer.files.watch([glob], onChange, until)
  }

  #scanOutbox(outbox: string): void {
    const scan = this.#scan([outbox], [`${escapeGlob(outbox)}/*`])
      .then((files) => {
        const unseen = this.replies.unseen(this.computer.name, files)
        for (const file of unseen.sort((a, b) => (a.modifiedAt < b.modifiedAt ? -1 : 1)))
          this.#settle(file.path, signatureOf(file))
      })
      .catch(this.onError)
      .finally(() => this.#scans.delete(scan))
    this.#scans.add(scan)
  }

  #settle(path: string, signature?: string): void {
    this.#settling.delete(path)
    this.#settling.set(path, { dueAt: performance.now() + SETTLE_MS, signature })
    this.#reader.wake()
  }

  /** Reads the files that have been still for long enough, and rests until the next has. */
  async #readDue(): Promise<Rest> {
    const due = new Map<string, Settling>()
    for (const [path, settling] of this.#settling) {
      if (settling.dueAt > performance.now() + 1 || due.size === FILES_A_READ) break
      due.set(path, settling)
      this.#settling.delete(path)
    }
    this.#isReading = true
    try {
      if (due.size > 0) await this.#read(due)
    } finally {
      this.#isReading = false
    }
    const [next] = this.#settling.values()
    return next && next.dueAt - performance.now()
  }

  async #read(due: ReadonlyMap<string, Settling>): Promise<void> {
    const paths = [...due.keys()]
    const globs = paths.filter((path) => !isDraft(basename(path))).map(escapeGlob)
    const files = await this.#scan(paths.map(dirname), globs, MAX_REPLY_BYTES)
    for (const file of files) {
      const { signature = signatureOf(file) } = due.get(file.path) ?? {}
      if (signature !== signatureOf(file)) this.#settle(file.path, signatureOf(file))
    }
    const still = files.filter(({ path }) => !this.#settling.has(path))
    this.replies.store(this.computer.name, this.replies.unseen(this.computer.name, still))
  }

  /** Follows no link: not a file, and not an outbox or an agent's folder either. */
  async #scan(outboxes: string[], globs: string[], headBytes?: number): Promise<ScanEntry[]> {
    const folders = new Set(outboxes.flatMap((outbox) => [dirname(outbox), outbox]))
    const entries = await this.computer.files.scan([...[...folders].map(escapeGlob), ...globs], {
      followLink: false,
      headBytes,
    })
    const real = new Set<string>()
    for (const { path, type, modifiedAt } of entries.filter((each) => folders.has(each.path))) {
      if (type === 'folder') real.add(path)
      if (outboxes.includes(path)) this.#outboxes.set(path, modifiedAt)
    }
    const isInOutbox = (path: string) => real.has(dirname(path)) && real.has(dirname(dirname(path)))
    return entries.filter(({ path }) => isInOutbox(path) && !isDraft(basename(path)))
  }
}
