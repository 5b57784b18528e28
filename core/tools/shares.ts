import type { Principal } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import type { Tool } from './tool.js'

/** Once this many calls are running in all, or twice one token's limit, only small users are let in. */
const CROWDED = 1000
/** However crowded the gateway is, each caller may hold this many calls. */
const GUARANTEED = 20
/** Revoking may happen in another process, so the grants of running calls are read this often. */
const REVOCATION_POLL_MS = 200

export interface RunningCall {
  principal: Principal
  tool: Tool
  input: Record<string, unknown>
  /** All that it may reach. */
  computers: string[]
  control: AbortController
}

/** The calls that are running, by caller. Each caller has a limit, so none can crowd out another. */
export class Shares {
  readonly #byCaller = new Map<string, Set<RunningCall>>()
  #total = 0
  #polling: NodeJS.Timeout | undefined

  constructor(
    readonly limit: () => number,
    private readonly isRevoked: (callerId: string) => boolean,
  ) {}

  /** Counts a call until the returned function is called. Throws if its caller has no room left. */
  enter(call: RunningCall): () => void {
    const { id } = call.principal
    const held = this.#byCaller.get(id) ?? new Set()
    if (this.isFull(id)) {
      const why = held.size >= this.limit() ? 'which is its limit' : 'and the gateway is busy'
      const problem = `This token already has ${held.size} calls running, ${why}, so this one did not run.`
      throw new GangwayError('RATE_LIMITED', problem, 'Try again when some have ended.')
    }
    this.#byCaller.set(id, held.add(call))
    this.#total++
    this.#polling ??= setInterval(() => this.#endRevoked(), REVOCATION_POLL_MS).unref()
    return () => {
      this.#total--
      held.delete(call)
      if (held.size === 0) this.#byCaller.delete(id)
    }
  }

  /** Whether a caller's next call would be refused. */
  isFull(callerId: string): boolean {
    const isCrowded = this.#total >= Math.max(CROWDED, 2 * this.limit())
    const room = isCrowded ? Math.min(GUARANTEED, this.limit()) : this.limit()
    return (this.#byCaller.get(callerId)?.size ?? 0) >= room
  }

  /** Cancels the running calls, or those that are `chosen`. Each is told the `reason`. */
  end(reason: GangwayError, chosen: (call: RunningCall) => boolean = () => true): void {
    const calls = [...this.#byCaller.values()].flatMap((held) => [...held])
    for (const { control } of calls.filter(chosen)) control.abort(reason)
  }

  /** Who has calls running, and how many. */
  holders(): { principal: Principal; calls: number }[] {
    return [...this.#byCaller.values()].flatMap((held) => {
      const [first] = held
      return first ? [{ principal: first.principal, calls: held.size }] : []
    })
  }

  #endRevoked(): void {
    if (this.#total === 0) {
      clearInterval(this.#polling)
      this.#polling = undefined
    }
    for (const id of this.#byCaller.keys()) {
      try {
        if (!this.isRevoked(id)) continue
      } catch {
        continue // A database that cannot be read lets no new call in, and must not end the gateway.
      }
      const problem = 'The token was revoked during this call.'
      const revoked = new GangwayError('UNAUTHORIZED', problem, 'Ask the owner for a new one.')
      this.end(revoked, ({ principal }) => principal.id === id)
    }
  }
}
