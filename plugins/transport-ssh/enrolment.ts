import type { Duplex } from 'node:stream'
import { GangwayError, type DialIn } from 'gangway-mcp/plugin'
import type { AuthContext, Connection, ServerChannel } from 'ssh2'
import { isUsable } from './guards.js'
import { parseKey, type KeyPair } from './keys.js'
import { serveSsh } from './server.js'

const MAX_APPLICATION_BYTES = 8192
const ENROLMENT_DEADLINE_MS = 20_000

/** Serves a connection that may do nothing but enrol. */
export function serveEnrolment(socket: Duplex, key: KeyPair, dialIn: DialIn): void {
  const timer = setTimeout(() => socket.destroy(), ENROLMENT_DEADLINE_MS)
  socket.on('close', () => clearTimeout(timer))
  serveSsh(socket, key, (connection) => {
    connection.on('authentication', (context) => {
      if (wantsToEnrol(context)) acceptEnrolment(connection, context, dialIn)
      else context.reject([])
    })
  })
}

/** A computer that is enrolling has no known key. It proves itself later, with the one-time secret. */
export function wantsToEnrol({ username, method }: AuthContext): boolean {
  return username === 'enrol' && method === 'none'
}

/** Allows one session, with one command, whose input is the application and then the computer's keys. */
export function acceptEnrolment(
  connection: Connection,
  context: AuthContext,
  dialIn: DialIn,
): void {
  connection.once('session', (acceptSession) => {
    acceptSession().once('exec', (accept, reject, { command }) => {
      if (command === 'enrol') readApplication(accept(), dialIn, () => connection.end())
      else reject()
    })
  })
  context.accept()
}

function readApplication(channel: ServerChannel, dialIn: DialIn, hangUp: () => void): void {
  let input = ''
  channel.stderr.on('error', hangUp)
  channel.setEncoding('utf8').on('error', hangUp)
  channel.on('data', (chunk: string) => {
    if (input.length + chunk.length > MAX_APPLICATION_BYTES) hangUp()
    else input += chunk
  })
  channel.on('end', () => {
    // A dropped connection ends the input too. It could not get our answer, so its secret is not spent.
    if (!channel.writable || !isUsable(channel)) return hangUp()
    const refusal = enrol(input, dialIn)
    const finish = () => {
      channel.exit(refusal === undefined ? 0 : 1)
      channel.end()
    }
    if (refusal === undefined) finish()
    else channel.stderr.write(`${refusal}\n`, finish)
  })
}

/** Returns the reason for refusing, if there is one. */
function enrol(input: string, dialIn: DialIn): string | undefined {
  try {
    const [application, keys] = input
      .trim()
      .split(/\n+/)
      .map((line): unknown => JSON.parse(line))
    const { user, hostKey, linkKey }: Record<string, unknown> = {
      ...(typeof keys === 'object' && keys),
    }
    if (typeof user !== 'string' || !isPublicKey(hostKey) || !isPublicKey(linkKey)) {
      return 'The computer’s keys could not be read.'
    }
    dialIn.enrol(application, { user, hostKey: hostKey.trim(), linkKey: linkKey.trim() })
    return undefined
  } catch (error) {
    return error instanceof GangwayError
      ? error.toString()
      : 'The application could not be read or stored.'
  }
}

function isPublicKey(text: unknown): text is string {
  return typeof text === 'string' && text.startsWith('ssh-ed25519 ') && parseKey(text) !== undefined
}
