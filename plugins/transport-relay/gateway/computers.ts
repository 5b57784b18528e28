import type { Duplex } from 'node:stream'
import type { DialIn, LinkError, StartCommand } from 'gangway-mcp/plugin'
import { DialledComputers, serveEnrolment, type KeyPair } from '../../transport-ssh/public.js'
import { computerTag } from '../wire/paths.js'
import { WaitingRoom } from './waiting-room.js'

const MAX_ENROLLING = 32
const MAX_NEWCOMERS_PER_COMPUTER = 8

/** Takes in computers, whether their streams came through a relay or straight to the gateway. */
export class Reception {
  readonly #dialled
  readonly #newcomers = new Map<string, WaitingRoom>()
  readonly #enrolling = new WaitingRoom(MAX_ENROLLING)
  /** Made again after each enrolment. */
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

  get hasComputers(): boolean {
    return this.#newcomers.size > 0
  }

  /** Adds a computer. `blame` gives a fault nearer to the gateway that would explain its absence. */
  expect(name: string, blame: () => LinkError | undefined): StartCommand {
    this.#newcomers.set(name, new WaitingRoom(MAX_NEWCOMERS_PER_COMPUTER))
    const start = this.#dialled.start(name)
    return async (argv, signal) => {
      try {
        return await start(argv, signal)
      } catch (error) {
        throw blame() ?? error
      }
    }
  }

  /** The enrolled computer with this tag. The tag proves nothing: its host key must, in `link`. */
  identify(tag: string): string | undefined {
    this.#namesByTag ??= new Map(
      [...this.#newcomers.keys()].flatMap((name) => {
        const hostKey = this.dialIn.keysOf(name)?.hostKey
        return hostKey === undefined ? [] : [[computerTag(hostKey), name]]
      }),
    )
    return this.#namesByTag.get(tag)
  }

  link(name: string, stream: Duplex): void {
    const newcomers = this.#newcomers.get(name)
    newcomers?.admit(stream)
    const connection = { open: () => Promise.resolve(stream), close: () => void stream.destroy() }
    this.#dialled.accept(name, connection).then(
      () => newcomers?.release(stream),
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
    for (const room of [this.#enrolling, ...this.#newcomers.values()]) room.close()
  }
}
