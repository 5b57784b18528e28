import { LinkError, shellJoin, type RemoteProcess } from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import ssh2, { type Client, type ClientChannel, type ConnectConfig } from 'ssh2'
import { ALGORITHMS, isUsable } from './guards.js'
import { fingerprint } from './keys.js'

const HANDSHAKE_DEADLINE_MS = 15_000
const EXEC_DEADLINE_MS = 10_000

/** OpenSSH 9.8 and newer block an address whose sign-ins keep failing, so the next try waits. */
export function keyRefused(problem: string, fix: string): LinkError {
  const minutes = 3
  const when = `The gateway tries again every ${minutes} minutes, or after \`gangway reload\`.`
  return Object.assign(new LinkError('key', problem, `${fix} ${when}`), {
    retryAfterMs: minutes * 60_000,
  })
}

export type SignIn =
  | { client: Client; hostKey: string }
  | { failed: 'host key'; offered: string }
  | { failed: 'authentication' | 'connection'; reason: string }

/** Signs in to an sshd whose host key has the `pinned` fingerprint. With no pin, any key passes. */
export function signIn(
  config: ConnectConfig,
  pinned: string | undefined,
  signal?: AbortSignal,
): Promise<SignIn> {
  return new Promise((resolve) => {
    const client = new ssh2.Client()
    let offered = ''
    const fail = (reason: string, level?: string) => {
      if (offered && pinned !== undefined && offered !== pinned)
        resolve({ failed: 'host key', offered })
      else
        resolve({
          failed: level === 'client-authentication' ? 'authentication' : 'connection',
          reason,
        })
      client.destroy()
    }
    signal?.addEventListener('abort', () => fail('it did not answer'))
    client.on('error', (error) => fail(error.message, error.level))
    client.on('close', () => fail('the connection closed'))
    client.on('ready', () => resolve({ client, hostKey: offered }))
    const hostVerifier = (key: Buffer) => (offered = fingerprint(key)) === (pinned ?? offered)
    client.connect({
      ...config,
      algorithms: ALGORITHMS,
      hostVerifier,
      readyTimeout: HANDSHAKE_DEADLINE_MS,
    })
    // With Nagle's algorithm on, every call would wait 40 ms for a delayed acknowledgement.
    client.setNoDelay(true)
  })
}

/** Starts a command. If that fails or hangs, the connection is of no more use, and `onDead` is told. */
export async function startCommand(
  client: Client,
  argv: readonly string[],
  onDead: () => void,
): Promise<RemoteProcess> {
  const fail = (problem: string): never => {
    onDead()
    throw new LinkError('link', problem, 'It may be asleep. The link heals by itself.')
  }
  const opening = new Promise<ClientChannel | Error>((resolve) => {
    client.exec(`exec ${shellJoin(argv)}`, (error, channel) => resolve(error ?? channel))
  }).catch(() => fail('The SSH connection has closed.'))
  const fallback = () => fail('The SSH connection does not answer.')
  const channel = await pTimeout(opening, { milliseconds: EXEC_DEADLINE_MS, fallback })
  if (channel instanceof Error) return fail(`SSH could not start a command: ${channel.message}.`)
  if (!isUsable(channel)) return fail('Its SSH server takes no data.')
  return { stdin: channel, stdout: channel, stderr: channel.stderr, kill: () => channel.close() }
}
