import { EventEmitter, once } from 'node:events'
import { Mutex } from 'async-mutex'
import pTimeout from 'p-timeout'
import type { ComputerSettings } from '../config/schema.js'
import type { ComputerFacts } from '../../protocol/commands.js'
import { dataOf, GangwayError, messageOf } from '../../protocol/errors.js'
import { keepRunning } from '../../protocol/loop.js'
import { MACHINE_ID_FILE } from '../../protocol/machine-id.js'
import { startHelper } from './bootstrap.js'
import { Hold } from './hold.js'
import { checkIdentity } from './identity.js'
import type { ComputerRecords } from './records.js'
import { Session } from './session.js'
import { LinkError, type Route, type StartCommand, type Transport } from './transport.js'

const CONNECT_DEADLINE_MS = 25_000
const BACK_OFF = { firstMs: 250, longestMs: 10_000 }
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
  readonly hold = new Hold()
  #connection: Connection | undefined
  #attempt: Promise<Connection> | undefined
  /** New helpers claim the computer one at a time, because each claim disables the one before. */
  readonly #claims = new Mutex()
  /** Set if the last attempt hung, so that a call need not wait as long for the next one. */
  #hang: LinkError | undefined
  /** Why the last dial failed, while the next is not yet due. */
  #backingOff: LinkError | undefined
  readonly #stopping = new AbortController()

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

  /** The live connection, made now unless a dial has just failed. Fails with a `LinkError`. */
  async connect(): Promise<Connection> {
    if (this.hold.isOn) await this.hold.wait()
    if (this.#connection) return this.#connection
    if (this.#backingOff) throw this.#backingOff
    const attempt = this.#dialOnce()
    return this.#hang
      ? pTimeout(attempt, { milliseconds: HUNG_WAIT_MS, message: this.#hang })
      : attempt
  }

  /** Starts a helper through `start`. It replaces the present one only if it proves its identity. */
  async adopt(start: StartCommand): Promise<Connection> {
    const opening = new AbortController()
    const signal = opening.signal
    const began = performance.now()
    const abort = () => opening.abort(STOPPING)
    this.#stopping.signal.addEventListener('abort', abort)
    if (this.#stopping.signal.aborted) abort()
    try {
      const limit = { milliseconds: CONNECT_DEADLINE_MS, message: SILENT, signal }
      return await pTimeout(this.#open(start, signal), limit)
    } catch (error) {
      const failure = toLinkError(error)
      opening.abort(failure)
      const hasHung = performance.now() - began > HUNG_AFTER_MS
      if (!this.#connection) this.#hang = hasHung ? failure : undefined
      throw failure
    } finally {
      this.#stopping.signal.removeEventListener('abort', abort)
    }
  }

  /** Why a machine with this id must be refused, if it must. */
  judge(found: string): LinkError | undefined {
    const { name, settings, transport, records } = this.parts
    const file = this.identityFile
    const ids = { expected: settings.identity?.expect, pinned: records.get(name).machineId }
    if (file === undefined) return undefined
    return checkIdentity(found, { computer: name, file, isLocal: transport.local, ...ids })
  }

  /** Undefined for the local computer, unless its config asks for the check. */
  get identityFile(): string | undefined {
    const { settings, transport } = this.parts
    return settings.identity?.file ?? (transport.local ? undefined : MACHINE_ID_FILE)
  }

  /** Connects in the background, and again whenever the link ends. */
  maintain(): void {
    let waitedOut: unknown
    const hold = async (signal: AbortSignal) => {
      // A call's own dial may have failed meanwhile, and asked for a longer wait.
      if (this.#backingOff && this.#backingOff !== waitedOut) throw this.#backingOff
      this.#backingOff = undefined
      if (!this.#connection) await this.#dialOnce()
      // A link that gives way to a newer one goes down just as that one comes up.
      while (this.#connection) await once(this, 'down', { signal })
    }
    const onError = (error: unknown) => (waitedOut = error)
    void keepRunning(hold, { signal: this.#stopping.signal, backOff: BACK_OFF, onError })
  }

  stop(): void {
    this.#stopping.abort()
    this.hold.release()
    this.#connection?.session.close('the gateway is stopping')
  }

  /** All who want a connection meanwhile share one dial. */
  #dialOnce(): Promise<Connection> {
    this.#attempt ??= this.#dial().finally(() => (this.#attempt = undefined))
    return this.#attempt
  }

  async #dial(): Promise<Connection> {
    try {
      return await this.adopt(this.parts.route.start)
    } catch (error) {
      if (this.#connection) return this.#connection // The computer dialled in meanwhile.
      const failure = toLinkError(error)
      // Asking after a computer that dials in costs nothing, and gives the newest reason.
      if (!this.parts.route.enrolment) this.#backingOff = failure
      throw failure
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
      return await this.#claims.runExclusive(() => this.#claim(session, id))
    } catch (error) {
      abandon()
      throw error
    }
  }

  async #claim(session: Session, id: string): Promise<Connection> {
    const { name, records, route } = this.parts
    const refusal = this.judge(id)
    if (refusal) throw refusal
    const facts = await session.request('claim', { id })
    session.ended.throwIfAborted()
    const known = records.get(name)
    if (known.lastSeenAt && (!id || known.machineId === id)) records.noteSeen(name, new Date())
    else
      records.update(name, { lastSeenAt: new Date().toISOString(), ...(id && { machineId: id }) })

    const keeper = route.enrolment && known.keeper
    const connection = { session, facts: { ...facts, keeper } }
    this.#connection?.session.close('a newer link took over')
    this.#connection = connection
    this.#hang = this.#backingOff = undefined
    session.ended.addEventListener('abort', () => this.#onEnd(session))
    this.emit('up', connection)
    return connection
  }

  #onEnd(session: Session): void {
    const reason = String(session.ended.reason)
    this.#connection = undefined
    if (session.wentSilent) {
      const fix = 'It may be asleep, or its network may be down. The link heals by itself.'
      this.#hang = new LinkError('link', 'It has stopped answering.', fix)
    }
    this.parts.records.noteSeen(this.name, session.lastHeardAt)
    this.emit('down', reason)
  }
}

const SILENT = new LinkError(
  'link',
  `It did not answer within ${CONNECT_DEADLINE_MS / 1000} s.`,
  'Check that it is running and not overloaded. The gateway keeps trying.',
)
const STOPPING = new LinkError('gateway', 'The gateway is stopping.', 'Try again once it is back.')

/** A transport may throw anything, and may have its own copy of `LinkError`. */
export function toLinkError(error: unknown): LinkError {
  if (!(error instanceof GangwayError)) {
    const fix = 'Check this computer’s settings in the config.'
    return new LinkError('link', `${messageOf(error)}.`, fix)
  }
  const fallback = error.code === 'WRONG_MACHINE' ? 'identity' : 'link'
  const hop = 'hop' in error ? String(error.hop) : fallback
  const retryAfterMs = 'retryAfterMs' in error ? Number(error.retryAfterMs) || undefined : undefined
  return Object.assign(new LinkError(hop, error.problem, dataOf(error).fix, error.code), {
    retryAfterMs,
  })
}
