import { basename, dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { escapeGlob, type Computer, type ScanEntry } from 'gangway-mcp/plugin'
import { isDraft } from './mailbox.js'
import { MAX_REPLY_BYTES, signatureOf, type Replies } from './replies.js'

/** A file is read once it has been left alone this long, because not every agent writes and then renames. */
const SETTLE_MS = 150
const FILES_A_READ = 200
/** Long enough for the watch on all outboxes to have found a new one. */
const EARLY_WATCH_MS = 3000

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
  #reading: Promise<void> | undefined

  constructor(
    private readonly computer: Computer,
    private readonly dir: string,
    private readonly replies: Replies,
    private readonly linked: AbortSignal,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Until the link ends. */
  watch(): Promise<void> {
    return this.#watch(this.#allOutboxes, this.linked)
  }

  /** For an outbox that was just made: its first reply should not wait for the main watch to find it. */
  expect(outbox: string): void {
    if (this.#outboxes.has(outbox)) return
    this.#outboxes.set(outbox, '')
    this.#watch(escapeGlob(outbox), AbortSignal.timeout(EARLY_WATCH_MS)).catch(this.onError)
  }

  /** Resolves once what is in the outboxes now has been stored. `thorough` scans unchanged ones too. */
  async catchUp({ thorough = false } = {}): Promise<void> {
    const outboxes = await this.computer.files.scan([this.#allOutboxes], { followLink: false })
    const changed = () =>
      outboxes.filter(({ path, modifiedAt }) => (this.#outboxes.get(path) ?? '') < modifiedAt)
    // The watch's report is probably on its way, and reading that is far cheaper than a whole folder.
    if (changed().length > 0) await sleep(SETTLE_MS / 3)
    await this.#idle()
    for (const { path } of thorough ? outboxes : changed()) this.#scanOutbox(path)
    await this.#idle()
  }

  get #allOutboxes(): string {
    return `${escapeGlob(this.dir)}/*/outbox`
  }

  async #idle(): Promise<void> {
    await Promise.all(this.#scans)
    await this.#reading
  }

  #watch(glob: string, until: AbortSignal): Promise<void> {
    const onChange = (paths: string[]) => {
      for (const path of paths) {
        if (dirname(dirname(path)) === this.dir) this.#scanOutbox(path)
        else this.#settle(path)
      }
    }
    return this.computer.files.watch([glob], onChange, until)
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
    this.#reading ??= this.#readAll()
  }

  async #readAll(): Promise<void> {
    for (let [first] = this.#settling.values(); first; [first] = this.#settling.values()) {
      await sleep(Math.max(0, first.dueAt - performance.now()))
      await this.#readDue().catch((error: unknown) => {
        // The files of this read are forgotten, so every outbox needs another look.
        this.#outboxes.clear()
        if (this.linked.aborted) this.#settling.clear()
        this.onError(error)
      })
    }
    this.#reading = undefined
  }

  async #readDue(): Promise<void> {
    const due = new Map<string, Settling>()
    for (const [path, settling] of this.#settling) {
      if (settling.dueAt > performance.now() + 1 || due.size === FILES_A_READ) break
      due.set(path, settling)
      this.#settling.delete(path)
    }
    if (due.size === 0) return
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
      if (dirname(path) !== this.dir) this.#outboxes.set(path, modifiedAt)
    }
    const isInOutbox = (path: string) => real.has(dirname(path)) && real.has(dirname(dirname(path)))
    return entries.filter(({ path }) => isInOutbox(path) && !isDraft(basename(path)))
  }
}
