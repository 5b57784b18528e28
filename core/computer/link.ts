import { EventEmitter } from 'node:events'
import pTimeout from 'p-timeout'
import type { ComputerSettings } from '../config/schema.js'
import type { ComputerFacts } from '../protocol/commands.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { startHelper } from './bootstrap.js'
import { judgeIdentity, MACHINE_ID_FILE, ownMachineId } from './identity.js'
import type { ComputerRecords } from './records.js'
import { Session } from './session.js'
import { LinkError, type Route, type StartCommand, type Transport } from './transport.js'

const CONNECT_DEADLINE_MS = 25_000
const FIRST_RETRY_MS = 250
const LAST_RETRY_MS = 10_000
/** How long a call waits for a computer that has just hung, before it is told so. */
const HUNG_WAIT_MS = 1000
/** An attempt that takes this long to fail has hung, whichever deadline ended it. */
const HUNG_AFTER_MS = 8000

export interface LinkParts {
  name: string
  settings: ComputerSettings
  transport: Transport
  route: Route
  records: ComputerRecords
  gatewayId: string
  /** The variables that the config names. */
  secretNames: string[]
}

export interface Connection {
  session: Session
  facts: ComputerFacts
}

/** Keeps one verified helper running on one computer, and knows why not when there is none. */
export class Link extends EventEmitter<{ up: [Connection]; down: [reason: string] }> {
  readonly name: string
  #connection: Connection | undefined
  #attempt: Promise<Connection> | undefined
  /** Newcomers take turns, for each fences out the one before. */
  #claims: Promise<unknown> = Promise.resolve()
  /** Set while the latest news is a hang, which a call should not sit through again. */
  #hang: LinkError | undefined
  #retry: NodeJS.Timeout | undefined
  #retryMs = FIRST_RETRY_MS
  readonly #opening = new Set<AbortController>()
  #stopped = false

  constructor(readonly parts: LinkParts) {
    super()
    this.name = parts.name
  }

  get current(): Connection | undefined {
    return this.#connection
  }

  get lastSeenAt(): string | undefined {
    const heard = this.#connection?.session.lastHeardAt.toISOString()
    return heard ?? this.parts.records.get(this.name).lastSeenAt
  }

  /** The live connection, made now if need be. Fails with a `LinkError`. */
  async connect(): Promise<Connection> {
    if (this.#connection) return this.#connection
    const attempt = (this.#attempt ??= this.#dial().finally(() => (this.#attempt = undefined)))
    const hang = this.#hang
    if (!hang) return attempt
    return pTimeout(attempt, {
      milliseconds: HUNG_WAIT_MS,
      fallback: () => {
        throw hang
      },
    })
  }

  /** Starts a helper through `start`. It replaces the present one only if it proves its identity. */
  async adopt(start: StartCommand): Promise<Connection> {
    const opening = new AbortController()
    const silence = new LinkError(
      'link',
      `It did not answer within ${CONNECT_DEADLINE_MS / 1000} s.`,
      'Check that it is running and not overloaded. The gateway keeps trying.',
    )
    const timer = setTimeout(() => opening.abort(silence), CONNECT_DEADLINE_MS)
    const began = performance.now()
    this.#opening.add(opening)
    if (this.#stopped) opening.abort(STOPPING)
    try {
      return await Promise.race([this.#open(start, opening.signal), rejectOnAbort(opening.signal)])
    } catch (error) {
      const failure = toLinkError(opening.signal.aborted ? opening.signal.reason : error)
      const hasHung = performance.now() - began > HUNG_AFTER_MS
      if (!this.#connection) this.#hang = hasHung ? failure : undefined
      throw failure
    } finally {
      clearTimeout(timer)
      this.#opening.delete(opening)
    }
  }

  /** Why a machine with this id must be refused, if it must. */
  judge(found: string): LinkError | undefined {
    const { name, settings, transport, records } = this.parts
    return judgeIdentity({
      computer: name,
      file: this.identityFile ?? '',
      found,
      expected: settings.identity?.expect,
      pinned: records.get(name).machineId,
      own: transport.local ? undefined : ownMachineId(),
    })
  }

  /** Undefined for the local computer, unless its config asks for the check. */
  get identityFile(): string | undefined {
    const { settings, transport } = this.parts
    return settings.identity?.file ?? (transport.local ? undefined : MACHINE_ID_FILE)
  }

  /** Connects in the background, and again whenever the link ends. */
  maintain(): void {
    this.connect().catch(() => undefined)
  }

  stop(): void {
    this.#stopped = true
    clearTimeout(this.#retry)
    for (const opening of this.#opening) opening.abort(STOPPING)
    this.#connection?.session.close('the gateway is stopping')
  }

  async #dial(): Promise<Connection> {
    try {
      return await this.adopt(this.parts.route.start)
    } catch (error) {
      if (this.#connection) return this.#connection // The computer dialled in meanwhile.
      this.#retryLater()
      throw error
    }
  }

  async #open(start: StartCommand, signal: AbortSignal): Promise<Connection> {
    const { name, settings, transport, gatewayId, secretNames } = this.parts
    signal.throwIfAborted()
    const setup = {
      linkId: `${gatewayId}-${name}`,
      identityFile: this.identityFile,
      env: settings.env,
      withheld: transport.local ? secretNames : [],
    }
    const session = new Session(name, await startHelper(start, settings.node, setup, signal))
    const abandon = () => session.close('it was refused')
    signal.addEventListener('abort', abandon)
    try {
      const id = await session.request('identify', null)
      const claim = this.#claims.then(() => this.#claim(session, id))
      this.#claims = claim.catch(() => undefined)
      return await claim
    } catch (error) {
      abandon()
      throw error
    }
  }

  async #claim(session: Session, id: string): Promise<Connection> {
    const { name, records, route } = this.parts
    const checked = this.identityFile !== undefined
    const refusal = checked ? this.judge(id) : undefined
    if (refusal) throw refusal
    const facts = await session.request('claim', { id })
    session.ended.throwIfAborted()
    records.update(name, {
      lastSeenAt: new Date().toISOString(),
      ...(checked && { machineId: id }),
    })

    const keeper = route.enrolment && records.get(name).keeper
    const connection = { session, facts: { ...facts, keeper } }
    this.#connection?.session.close('a newer link took over')
    this.#connection = connection
    this.#hang = undefined
    const openedAt = performance.now()
    session.ended.addEventListener('abort', () =>
      this.#onEnd(session, performance.now() - openedAt),
    )
    this.emit('up', connection)
    return connection
  }

  #onEnd(session: Session, lifetimeMs: number): void {
    const reason = String(session.ended.reason)
    this.#connection = undefined
    if (session.wentSilent) {
      const fix = 'It may be asleep, or its network may be down. The link heals by itself.'
      this.#hang = new LinkError('link', 'It has stopped answering.', fix)
    }
    if (lifetimeMs > LAST_RETRY_MS) this.#retryMs = FIRST_RETRY_MS
    this.#retryLater()
    try {
      this.parts.records.update(this.name, { lastSeenAt: session.lastHeardAt.toISOString() })
    } catch {
      // A stale time is better than a crash while the disk is full.
    }
    this.emit('down', reason)
  }

  #retryLater(): void {
    clearTimeout(this.#retry)
    if (this.#stopped) return
    this.#retry = setTimeout(() => this.maintain(), this.#retryMs)
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS)
  }
}

const STOPPING = new LinkError('gateway', 'The gateway is stopping.', 'Try again once it is back.')

function rejectOnAbort(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    signal.addEventListener('abort', () => reject(toLinkError(signal.reason)))
  })
}

/** A transport may throw anything, and may have its own copy of `LinkError`. */
export function toLinkError(error: unknown): LinkError {
  if (!(error instanceof GangwayError)) {
    return new LinkError(
      'link',
      `${messageOf(error)}.`,
      'Check this computer’s settings in the config.',
    )
  }
  const fallback = error.code === 'WRONG_MACHINE' ? 'identity' : 'link'
  const hop = 'hop' in error ? String(error.hop) : fallback
  return new LinkError(hop, error.problem, error.fix, error.code)
}
