import type { Duplex } from 'node:stream'
import { LinkError, type DialIn, type StartCommand } from 'gangway-mcp/plugin'
import type { Client } from 'ssh2'
import { signIn, startCommand } from './client.js'
import { joinWrites } from './join-writes.js'
import { fingerprint, parseKey, type KeyPair } from './keys.js'

/** The keeper redials every 10 s, so a refusal older than this is no longer the reason. */
const REFUSAL_FRESH_MS = 30_000

/** A connection that a computer has made, over which its SSH server can be reached. */
export interface Carrier {
  open(): Promise<Duplex>
  close(): void
}

interface Held {
  client: Client
  hangUp: () => void
}

/** The computers that have dialled in, each with an SSH connection whose host key was the pinned one. */
export class DialledComputers {
  readonly #held = new Map<string, Held>()
  readonly #arriving = new Set<{ name: string; carrier: Carrier }>()
  readonly #refusals = new Map<string, { error: unknown; at: number }>()

  /** `away` says what is down when a computer has no connection. */
  constructor(
    private readonly dialIn: DialIn,
    private readonly key: KeyPair,
    private readonly away: { hop: string; problem: string },
  ) {
    dialIn.onRevoked((name) => {
      this.#refusals.delete(name)
      this.#drop((each) => each === name)
    })
  }

  start(name: string): StartCommand {
    return (argv) => {
      const held = this.#held.get(name)
      if (held) return startCommand(held.client, argv, held.hangUp)
      const refusal = this.#refusals.get(name)
      if (refusal && performance.now() - refusal.at < REFUSAL_FRESH_MS) throw refusal.error
      throw this.dialIn.absent(name, this.away.hop, this.away.problem)
    }
  }

  /**
   * Takes a new connection. It replaces the old one only after the host-key and identity checks, so a
   * copy of a computer's home folder cannot evict it. Otherwise it is closed, and this rejects.
   */
  async accept(name: string, carrier: Carrier): Promise<void> {
    const arrival = { name, carrier }
    this.#arriving.add(arrival)
    let client: Client | undefined
    const hangUp = () => {
      if (this.#held.get(name)?.hangUp === hangUp) this.#held.delete(name)
      client?.destroy()
      carrier.close()
    }
    try {
      const signedIn = (client = await this.#signIn(name, carrier))
      signedIn.on('close', hangUp)
      await this.dialIn.offer(name, (argv) => startCommand(signedIn, argv, hangUp))
      this.#held.get(name)?.hangUp()
      this.#held.set(name, { client: signedIn, hangUp })
      this.#refusals.delete(name)
    } catch (error) {
      if (this.#arriving.has(arrival)) this.#refusals.set(name, { error, at: performance.now() })
      hangUp()
      throw error
    } finally {
      this.#arriving.delete(arrival)
    }
  }

  close(): void {
    this.#drop(() => true)
  }

  #drop(matches: (name: string) => boolean): void {
    for (const [name, { hangUp }] of this.#held) if (matches(name)) hangUp()
    for (const arrival of this.#arriving) {
      if (matches(arrival.name) && this.#arriving.delete(arrival)) arrival.carrier.close()
    }
  }

  async #signIn(name: string, carrier: Carrier): Promise<Client> {
    const down = (why: string) =>
      this.dialIn.absent(name, 'sshd', `It dialled in, but its SSH server did not answer: ${why}.`)
    const keys = this.dialIn.keysOf(name)
    const hostKey = parseKey(keys?.hostKey)
    if (!keys || !hostKey) throw down('it is not enrolled')
    const sock = await carrier.open().catch(() => {
      throw down('the connection was refused')
    })
    const config = { sock: joinWrites(sock), username: keys.user, privateKey: this.key.privateKey }
    const attempt = await signIn(config, fingerprint(hostKey.getPublicSSH()))
    if ('client' in attempt) return attempt.client
    if (attempt.failed === 'connection') throw down(attempt.reason)

    if (attempt.failed !== 'host key') {
      // It has the pinned host key, so it is no impostor.
      throw new LinkError(
        'sshd',
        `Its SSH server would not let the gateway sign in as ${keys.user}.`,
        `Check there that the account has a login shell and is not locked or expired. If so, run \`gangway enroll ${name}\` again.`,
      )
    }
    const fix = `If its Gangway folder was replaced, run \`gangway enroll ${name} --reset\` on the gateway. If not, something else is posing as it.`
    throw new LinkError(
      'host key',
      `It showed the host key ${attempt.offered}, which is not the pinned one.`,
      fix,
      'HOST_KEY_CHANGED',
    )
  }
}
