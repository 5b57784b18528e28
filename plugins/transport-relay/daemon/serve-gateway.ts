import { spawn } from 'node:child_process'
import { homedir } from 'node:os'
import type { Duplex } from 'node:stream'
import ssh2, { type AuthContext, type ParsedKey, type ServerChannel } from 'ssh2'

declare module 'ssh2' {
  interface Server {
    // The published type asks for a net.Socket, but any stream will do.
    injectSocket(stream: Duplex): void
  }
}

const SIGN_IN_DEADLINE_MS = 20_000

/** Runs commands for the gateway alone. Resolves when the stream ends, to whether it signed in. */
export function serveGateway(
  stream: Duplex,
  { hostKey, gatewayKey }: { hostKey: string; gatewayKey: ParsedKey },
): Promise<boolean> {
  let signedIn = false
  const deadline = setTimeout(() => stream.destroy(), SIGN_IN_DEADLINE_MS)
  // ssh2 throws from a timer if a compressed connection is dropped, which would end the daemon.
  const server = new ssh2.Server(
    { hostKeys: [hostKey], algorithms: { compress: ['none'] } },
    (client) => {
      client.setMaxListeners(0).on('error', () => stream.destroy())
      client.on('authentication', (attempt) => {
        if (isGateway(attempt, gatewayKey)) attempt.accept()
        else attempt.reject(['publickey'])
      })
      client.on('ready', () => {
        signedIn = true
        clearTimeout(deadline)
        client.on('session', (accept) => {
          const session = accept()
          session.once('exec', (start, _, { command }) => {
            const letGo = run(command, start())
            client.on('close', letGo)
            session.on('close', () => {
              client.off('close', letGo)
              letGo()
            })
          })
        })
      })
    },
  )
  return new Promise((resolve) => {
    stream.on('close', () => {
      clearTimeout(deadline)
      resolve(signedIn)
    })
    server.injectSocket(stream)
  })
}

function isGateway(attempt: AuthContext, key: ParsedKey): boolean {
  if (attempt.method !== 'publickey' || !key.getPublicSSH().equals(attempt.key.data)) return false
  const { blob, signature } = attempt
  // With no signature the client only asks whether the key would do, and is not let in by a yes.
  if (!signature) return true
  // ssh2 returns an Error, which is truthy, where it cannot verify.
  const verified: unknown = blob && key.verify(blob, signature)
  return verified === true
}

/** Returns a function that lets go of the command. Like sshd, it closes the pipes and kills nothing. */
function run(command: string, channel: ServerChannel): () => void {
  // In a session of its own, so that the keeper can kill the daemon and spare what it started.
  const child = spawn('sh', ['-c', command], { cwd: homedir(), detached: true })
  const pipes = [child.stdin, child.stdout, child.stderr]
  for (const stream of [...pipes, channel, channel.stderr]) stream.on('error', () => undefined)
  channel.pipe(child.stdin)
  child.stdout.pipe(channel, { end: false })
  child.stderr.pipe(channel.stderr, { end: false })
  child.on('error', (error) => channel.stderr.write(`${error.message}\n`))
  child.on('close', (status) =>
    channel.stderr.end(() => {
      channel.exit(status !== null && status >= 0 ? status : 255)
      channel.end()
    }),
  )
  return () => {
    for (const pipe of pipes) pipe.destroy()
  }
}
