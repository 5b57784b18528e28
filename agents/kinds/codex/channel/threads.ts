// The daemon's loaded threads and their open requests, kept up to date from what it says.
import { fieldAt, listAt, textAt } from '../../../channels/index.js'
import { Daemon, Refusal, type Message } from './daemon.js'

export interface Thread {
  id: string
  /** Undefined until it has been read. A thread that only makes a title stays so. */
  about?: { parent: string | undefined; log: string | undefined; folder: string | undefined }
  isRead: boolean
  status: string
  isWaiting: boolean
  changedAt: number
  /** When it was loaded, or last began a turn. */
  usedAt: number
  /** Of the terminal that opened it: 0 if none did, and undefined until that has been asked. */
  port?: number
  isSubscribed: boolean
}

export class Threads {
  readonly #threads = new Map<string, Thread>()
  /** Oldest first. */
  requests: Message[] = []
  /** Those that an answer is waiting to hear about. */
  readonly listeners = new Set<(message: Message) => void>()
  daemon!: Daemon

  static async connect(path: string, wake: () => void): Promise<Threads> {
    const threads = new Threads()
    threads.daemon = await Daemon.connect(path, (message) => {
      if (!message || threads.#hear(message)) wake()
    })
    try {
      const loaded = fieldAt(await threads.daemon.call('thread/loaded/list', {}), 'data')
      if (!Array.isArray(loaded)) throw new Error('it gave no list of its threads')
      for (const id of loaded) threads.#get(String(id)).usedAt = 0
      return threads
    } catch (error) {
      threads.daemon.close()
      throw error
    }
  }

  get roots(): Thread[] {
    return [...this.#threads.values()].filter(({ about }) => about && !about.parent)
  }

  /** A thread and its sub-agents, which may be waiting while it is idle. */
  familyOf(id: string): Thread[] {
    const children = [...this.#threads.values()].filter(({ about }) => about?.parent === id)
    return [this.#threads.get(id) ?? [], ...children.map((each) => this.familyOf(each.id))].flat()
  }

  requestsOf(id: string): Message[] {
    const ids = this.familyOf(id).map((each) => each.id)
    return this.requests.filter(({ params }) => ids.includes(textAt(params, 'threadId') ?? ''))
  }

  /** Asks for what is not known yet. A thread may close meanwhile, and is then refused. */
  async catchUp(): Promise<void> {
    const steps = [...this.#threads.values()].map(async (thread) => {
      if (!thread.isRead) await this.#read(thread)
      if (thread.about) await Promise.all([this.#subscribe(thread), this.#findPort(thread)])
    })
    for (const step of await Promise.allSettled(steps))
      if (step.status === 'rejected' && !(step.reason instanceof Refusal)) throw step.reason
  }

  /** Subscribes, and so also replays its open requests. */
  async resume(id: string): Promise<unknown> {
    const settings = await this.daemon.call('thread/resume', { threadId: id, excludeTurns: true })
    this.#get(id).isSubscribed = true
    return settings
  }

  async #read(thread: Thread): Promise<void> {
    const read = fieldAt(await this.daemon.call('thread/read', { threadId: thread.id }), 'thread')
    if (textAt(read, 'id') !== thread.id) throw new Error('it did not describe its thread')
    thread.isRead = true
    if (fieldAt(read, 'ephemeral') === true) return
    const [parent, log] = [textAt(read, 'parentThreadId'), textAt(read, 'path')]
    thread.about = { parent, log, folder: textAt(read, 'cwd') }
    // A notification may be newer than this answer.
    if (!thread.status) this.#setStatus(thread, fieldAt(read, 'status'))
    thread.usedAt ||= Number(fieldAt(read, 'recencyAt')) * 1000 || 0
  }

  /** A subscription keeps a thread loaded for ever, so it lasts only as long as a dialog does. */
  async #subscribe(thread: Thread): Promise<void> {
    if (thread.isWaiting && !thread.isSubscribed) await this.resume(thread.id)
    const isNeeded =
      this.listeners.size > 0 || this.familyOf(thread.id).some((each) => each.isWaiting)
    if (isNeeded || !thread.isSubscribed) return
    thread.isSubscribed = false
    await this.daemon.call('thread/unsubscribe', { threadId: thread.id })
  }

  async #findPort(thread: Thread): Promise<void> {
    if (thread.port !== undefined || thread.about?.parent) return
    const query = { threadId: thread.id, serverName: 'codex_tui', detail: 'toolsAndAuthOnly' }
    const servers = await this.daemon
      .call('mcpServerStatus/list', query)
      .catch((error: unknown) => {
        // It may be slow while the thread's other servers start, and is then asked again.
        if (error instanceof Refusal) thread.port = 0
      })
    if (servers === undefined) return
    const origin = textAt(listAt(servers, 'data')[0], 'httpOrigin') ?? ''
    thread.port = Number(/:(\d+)$/.exec(origin)?.[1] ?? 0)
  }

  /** Returns whether it is news. */
  #hear(message: Message): boolean {
    const { method, params, id } = message
    const threadId = textAt(params, 'threadId') ?? textAt(params, 'thread', 'id')
    for (const listener of this.listeners) listener(message)
    if (threadId === undefined) return false
    const dropRequests = (test: (each: Message) => boolean) =>
      (this.requests = this.requests.filter((each) => !test(each)))
    const isIts = (each: Message) => textAt(each.params, 'threadId') === threadId

    if (id !== undefined) {
      // The daemon also asks its terminal for things that are no dialog.
      const isDialog = /request(Approval|UserInput)$|elicitation/.test(method)
      if (isDialog && !this.requests.some((each) => each.id === id)) this.requests.push(message)
    } else if (method === 'serverRequest/resolved') {
      dropRequests((each) => each.id === fieldAt(params, 'requestId'))
    } else if (method === 'thread/closed' || textAt(params, 'status', 'type') === 'notLoaded') {
      this.#threads.delete(threadId)
      dropRequests(isIts)
    } else if (method === 'thread/status/changed') {
      const thread = this.#get(threadId)
      const wasWaiting = thread.isWaiting
      this.#setStatus(thread, fieldAt(params, 'status'))
      if (wasWaiting && !thread.isWaiting) dropRequests(isIts)
    } else if (method === 'thread/started') this.#get(threadId)
    else return false
    return true
  }

  #setStatus(thread: Thread, status: unknown): void {
    const type = textAt(status, 'type') ?? 'unknown'
    const isWaiting = listAt(status, 'activeFlags').length > 0
    if (thread.status && thread.status !== type && type === 'active') thread.usedAt = Date.now()
    if (thread.status !== type || thread.isWaiting !== isWaiting) thread.changedAt = Date.now()
    Object.assign(thread, { status: type, isWaiting })
  }

  #get(id: string): Thread {
    const fresh = { id, isRead: false, status: '', isWaiting: false, isSubscribed: false }
    const thread = this.#threads.get(id) ?? { ...fresh, changedAt: 0, usedAt: Date.now() }
    this.#threads.set(id, thread)
    return thread
  }
}
