import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { Mutex } from 'async-mutex'
import { GangwayError, type ToolContext } from 'gangway-mcp/plugin'
import type { Found } from './pattern-worker.js'

/** Past this, a pattern may take only `SHARE` of the time that its wait has lasted. */
const ALLOWANCE_MS = 1000
const SHARE = 0.1
/** After a match that had to be stopped, the thread rests for this many times as long. */
const REST = 2
const UNUSED_MS = 30_000

/** A caller's regular expression, which cannot hold up the gateway. */
export class Pattern {
  readonly #created = performance.now()
  #spentMs = 0

  constructor(
    private readonly source: string,
    private readonly call: Pick<ToolContext, 'caller' | 'signal'>,
  ) {
    try {
      new RegExp(source, 'm')
    } catch (error) {
      const problem = `pattern is not a regular expression (${String(error)}).`
      throw new GangwayError('INVALID_ARGUMENTS', problem, 'Put \\ before a literal ( [ * + or ?.')
    }
  }

  /** The first match. */
  async find(text: string): Promise<string | undefined> {
    if (this.#spentMs > ALLOWANCE_MS + SHARE * (performance.now() - this.#created)) throw tooSlow()
    const { caller, signal } = this.call
    const matcher = Matcher.of(caller.id)
    const { match, spentMs, isTooSlow } = await matcher.find(this.source, text, signal)
    this.#spentMs += spentMs
    if (isTooSlow) throw tooSlow()
    return match
  }
}

/** A thread for one caller's patterns, so that a slow one delays nobody else's. */
class Matcher {
  static readonly #all = new Map<string, Matcher>()
  readonly #worker = new Worker(new URL('pattern-worker.js', import.meta.url))
  readonly #idle: NodeJS.Timeout
  readonly #turns = new Mutex()

  static of(callerId: string): Matcher {
    return Matcher.#all.get(callerId) ?? new Matcher(callerId)
  }

  private constructor(callerId: string) {
    const retire = () => {
      if (Matcher.#all.get(callerId) === this) Matcher.#all.delete(callerId)
      void this.#turns.runExclusive(() => this.#worker.terminate())
    }
    Matcher.#all.set(callerId, this)
    this.#worker.on('error', retire).unref()
    this.#idle = setTimeout(retire, UNUSED_MS).unref()
  }

  /** A search whose call has ended by its turn is skipped, or a backlog would keep a core busy. */
  async find(source: string, text: string, call: AbortSignal): Promise<Found> {
    const release = await this.#turns.acquire()
    let restMs = 0
    try {
      call.throwIfAborted()
      this.#idle.refresh()
      this.#worker.postMessage({ source, text })
      const signal = AbortSignal.timeout(UNUSED_MS)
      const [found] = (await once(this.#worker, 'message', { signal })) as [Found]
      if (found.isTooSlow) restMs = REST * found.spentMs
      return found
    } finally {
      if (restMs > 0) setTimeout(release, restMs).unref()
      else release()
    }
  }
}

function tooSlow(): GangwayError {
  const fix = 'Avoid a repeat inside a repeat, as in (a+)+.'
  return new GangwayError('INVALID_ARGUMENTS', 'pattern takes too long to match.', fix)
}
