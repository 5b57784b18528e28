// `gangway-mcp/loop`: waking, backing off, restarting and stopping, for every watcher and queue.
// It imports nothing, so a program for a computer can bundle it.
import { DAY_MS, MINUTE_MS } from './time-units.js'

/** The wait after a failure doubles from `firstMs` up to `longestMs`. */
export interface BackOff {
  firstMs: number
  longestMs: number
  /** Shortens each wait by up to half, so that peers which failed together do not return together. */
  jitter?: boolean
}

const BACK_OFF: BackOff = { firstMs: 1000, longestMs: MINUTE_MS }
/** Also keeps a wait within what `setTimeout` can count. */
const LONGEST_WAIT_MS = DAY_MS
const STABLE_MS = 10_000

/** How long to wait after this many failures in a row. */
export function backOffMs(failures: number, { firstMs, longestMs, jitter }: BackOff): number {
  const waitMs = Math.min(firstMs * 2 ** Math.max(0, failures - 1), longestMs)
  return Math.ceil(jitter ? (waitMs * (1 + Math.random())) / 2 : waitMs)
}

/** The wait that an error asks for with `retryAfterMs`, up to a day. Otherwise 0. */
export function retryAfterMsOf(error: unknown): number {
  const asked = error instanceof Error && 'retryAfterMs' in error ? Number(error.retryAfterMs) : 0
  return asked > 0 ? Math.min(asked, LONGEST_WAIT_MS) : 0
}

/** The milliseconds until the next round, if a round has a wish. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- Most rounds return nothing.
export type Rest = number | undefined | void

export interface LoopOptions {
  /**
   * One round of work. `signal` aborts when the loop stops. If it throws, the loop backs off, for at
   * least the error's `retryAfterMs`.
   */
  run(signal: AbortSignal): Rest | Promise<Rest>
  /** The rest after a round that names none. By default it lasts until the loop is woken. */
  everyMs?: number
  /** Default: from a second up to a minute. */
  backOff?: BackOff
  /** Hears of each failed round, with how many have failed in a row. */
  onError?(error: unknown, failures: number): void
  /** Hears when a round has ended and no other is planned. */
  onIdle?(): void
}

/** Runs rounds of work, one at a time, from `start` until `stop`. No failure ends it. */
export class Loop {
  /** What the last round threw, if it failed. */
  error: unknown
  readonly #stopping = new AbortController()
  #isStarted = false
  #stopsAtFailure = false
  #failures = 0
  #isBackingOff = false
  /** A round will begin as soon as the event loop gets to it. */
  #isImminent = false
  /** What was asked for while a round was running. */
  #asked: 'wake' | 'now' | undefined
  #timer: NodeJS.Timeout | undefined
  #round: Promise<void> | undefined
  readonly #awaitingStart: (() => void)[] = []
  readonly #awaitingEnd: (() => void)[] = []

  constructor(private readonly options: LoopOptions) {}

  /** Begins with a round. Resolves once the loop has stopped, which `until` also brings about. */
  async start(until?: AbortSignal): Promise<void> {
    const { signal } = this.#stopping
    const stop = () => void this.stop()
    if (until?.aborted) stop()
    if (signal.aborted) return
    until?.addEventListener('abort', stop)
    this.#isStarted = true
    this.#planIn(0)
    await new Promise((resolve) => signal.addEventListener('abort', resolve))
    until?.removeEventListener('abort', stop)
    await this.#round
  }

  /** Like `start`, for a loop that somebody else restarts: the first failure ends it, and is thrown. */
  async startUntilFailure(until?: AbortSignal): Promise<void> {
    this.#stopsAtFailure = true
    await this.start(until)
    if (this.#failures > 0) throw this.error
  }

  /** Resolves once the round that is running has ended. */
  async stop(): Promise<void> {
    this.#stopping.abort()
    clearTimeout(this.#timer)
    await this.#round
    for (const resolve of [...this.#awaitingStart, ...this.#awaitingEnd]) resolve()
  }

  /**
   * There is work, so a round should begin soon. A back-off is not cut short. The round never begins
   * during this call, so it may be made inside a transaction.
   */
  wake(): void {
    if (this.#round) this.#asked ??= 'wake'
    else if (!this.#isBackingOff) this.#planIn(0)
  }

  /** Like `wake`, but it cuts a back-off short. Resolves when a round that began after it has ended. */
  runNow(): Promise<void> {
    if (this.#round) this.#asked = 'now'
    else this.#planIn(0)
    return this.#enlist(this.#awaitingStart)
  }

  /** Resolves when a round next ends, and hurries nothing. */
  nextRound(): Promise<void> {
    return this.#enlist(this.#awaitingEnd)
  }

  /** The running round has shown that things work, so if it fails later the back-off starts afresh. */
  resetBackOff(): void {
    this.#failures = 0
  }

  #enlist(waiters: (() => void)[]): Promise<void> {
    if (this.#stopping.signal.aborted) return Promise.resolve()
    return new Promise((resolve) => waiters.push(resolve))
  }

  #planIn(ms: number): void {
    if (!this.#isStarted || this.#stopping.signal.aborted) return
    // Without this, a stream of wakes would put off the round that they ask for.
    if (ms === 0 && this.#isImminent) return
    clearTimeout(this.#timer)
    this.#isImminent = ms === 0
    this.#timer = setTimeout(() => this.#begin(), Math.min(ms, LONGEST_WAIT_MS))
  }

  #begin(): void {
    this.#isImminent = false
    this.#asked = undefined
    this.#awaitingEnd.push(...this.#awaitingStart.splice(0))
    // Through a promise, so that `#round` is set before the work can call `wake`.
    this.#round = Promise.resolve()
      .then(() => this.options.run(this.#stopping.signal))
      .then(
        (restMs) => this.#onSuccess(restMs),
        (error: unknown) => this.#onFailure(error),
      )
  }

  #onSuccess(restMs: Rest): void {
    this.#failures = 0
    this.error = undefined
    this.#isBackingOff = false
    const wishedMs = typeof restMs === 'number' ? restMs : (this.options.everyMs ?? Infinity)
    this.#end(this.#asked ? 0 : wishedMs)
  }

  #onFailure(error: unknown): void {
    this.error = error
    this.#isBackingOff = true
    if (this.#stopsAtFailure) void this.stop()
    const waitMs = backOffMs(++this.#failures, this.options.backOff ?? BACK_OFF)
    this.#end(this.#asked === 'now' ? 0 : Math.max(waitMs, retryAfterMsOf(error)))
    if (!this.#stopping.signal.aborted) this.options.onError?.(error, this.#failures)
  }

  #end(restMs: number): void {
    this.#round = undefined
    // `setTimeout` would take NaN for one millisecond, and the loop would spin.
    if (Number.isNaN(restMs)) this.#planIn(BACK_OFF.longestMs)
    else if (restMs < Infinity) this.#planIn(Math.max(0, restMs))
    else this.options.onIdle?.()
    for (const resolve of this.#awaitingEnd.splice(0)) resolve()
  }
}

/**
 * Runs work that is meant to last, such as a watch or a link, and runs it again whenever it ends, until
 * `signal` aborts. The back-off starts afresh after a run of ten seconds.
 */
export function keepRunning(
  work: (signal: AbortSignal) => Promise<unknown>,
  { signal, ...options }: Pick<LoopOptions, 'backOff' | 'onError'> & { signal?: AbortSignal },
): Promise<void> {
  const loop: Loop = new Loop({
    ...options,
    async run(stopping) {
      const stable = setTimeout(() => loop.resetBackOff(), STABLE_MS)
      try {
        await work(stopping)
      } finally {
        clearTimeout(stable)
      }
      throw new Error('It ended.')
    },
  })
  return loop.start(signal)
}
