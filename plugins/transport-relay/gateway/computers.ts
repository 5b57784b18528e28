import type { Duplex } from 'node:stream'
import type { DialIn, LinkError, StartCommand } from 'gangway-mcp/plugin'
import { DialledComputers, serveEnrolment, type KeyPair } from '../../transport-ssh/public.js'
import { computerTag } from '../wire/paths.js'
import { UnverifiedStreams } from './unverified-streams.js'

const MAX_ENROLLING = 32
const MAX_UNVERIFIED_PER_COMPUTER = 8

/** The computers of this transport, whether their streams came through a relay or straight to the gateway. */
export class RelayedComputers {
  readonly #dialled
  readonly #unverified = new Map<string, UnverifiedStreams>()
  readonly #enrolling = new UnverifiedStreams(MAX_ENROLLING)
  /** A cache, which is cleared whenever a computer's keys change. */
  #namesByTag: Map<string, string> | undefined

  constructor(
    private readonly dialIn: DialIn,
    private readonly key: KeyPair,
    private readonly onRefused: (computer: string, error: unknown) => void,
  ) {
    const problem = 'The computer is not connected to the relay.'
    this.#dialled = new DialledComputers(dialIn, key, { hop: 'computer', problem })
    dialIn.onRevoked(() => (this.#namesByTag = undefined))
  }

  get hasAny(): boolean {
    return this.#unverified.size > 0
  }

  /** Adds a computer. `relayFault` gives a fault nearer to the gateway that would explain its absence. */
  expect(name: string, relayFault: () => LinkError | undefined): StartCommand {
    this.#unverified.set(name, new UnverifiedStreams(MAX_UNVERIFIED_PER_COMPUTER))
    const start = this.#dialled.start(name)
    return async (argv, signal) => {
      try {
        return await start(argv, signal)
      } catch (error) {
        throw relayFault() ?? error
      }
    }
  }

  /** The enrolled computer with this tag. A tag is no proof of identity: `link` checks the host key. */
  identify(tag: string): string | undefined {
    this.#namesByTag ??= new Map(
      [...this.#unverified.keys()].flatMap((name) => {
        const hostKey = this.dialIn.keysOf(name)?.hostKey
        return hostKey === undefined ? [] : [[computerTag(hostKey), name]]
      }),
    )
    return this.#namesByTag.get(tag)
  }

  link(name: string, stream: Duplex): void {
    const unverified = this.#unverified.get(name)
    unverified?.admit(stream)
    const connection = { open: () => Promise.resolve(stream), close: () => void stream.destroy() }
    this.#dialled.accept(name, connection).then(
      () => unverified?.release(stream),
      (error: unknown) => {
        stream.destroy()
        this.onRefused(name, error)
      },
    )
  }

  enrol(stream: Duplex): void {
    serveEnrolment(this.#enrolling.admit(stream), this.key, this.dialIn)
  }

  close(): void {
    this.#dialled.close()
    for (const streams of [this.#enrolling, ...this.#unverified.values()]) streams.close()
  }
}
