import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { LinkError, shellJoin, type RemoteProcess } from 'gangway-mcp/plugin'
import { keyRefused } from './client.js'

const STDERR_KEPT = 2000
const UNATTENDED = [
  // Nobody is there to answer a prompt, and the helper needs a clean pipe and no forwarded port.
  'BatchMode=yes',
  'RemoteCommand=none',
  'ClearAllForwardings=yes',
  // It may share the owner's connection, but the owner's must not depend on ours, which a reload ends.
  'ControlMaster=no',
]

export interface SystemTarget {
  host: string
  port?: number
  user?: string
  key?: string
  sshConfig?: string
}

/** Starts a command through the system's own `ssh`, and resolves once that has signed in. */
export async function startWithSystemSsh(
  target: SystemTarget,
  argv: readonly string[],
  signal: AbortSignal,
): Promise<RemoteProcess> {
  const options = UNATTENDED.flatMap((option) => ['-o', option])
  // The empty line shows that sign-in is over. Core drops all that comes before the helper speaks.
  const line = `echo; exec ${shellJoin(argv)}`
  // Detached, it has no terminal: a jump host, which gets none of our options, cannot prompt there,
  // and Ctrl-C reaches only the gateway, which then ends its calls in good order.
  const ssh = spawn('ssh', ['-T', ...options, ...destination(target), line], { detached: true })
  let stderr = ''
  ssh.stderr.on(
    'data',
    (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-STDERR_KEPT)),
  )
  const signedIn = await Promise.race([
    once(ssh.stdout, 'data', { signal }).then(() => true),
    once(ssh, 'close').then(() => false),
  ]).catch((error: unknown) => {
    ssh.kill()
    signal.throwIfAborted()
    const fix = 'Install OpenSSH’s client on the gateway, or leave `client: system` out.'
    throw new LinkError('ssh', `ssh could not be started: ${String(error)}.`, fix)
  })
  if (signedIn) return ssh
  throw explain(target, stderr)
}

function destination({ host, port, user, key, sshConfig }: SystemTarget): string[] {
  const flags = Object.entries({ '-F': sshConfig, '-p': port, '-l': user, '-i': key })
  const given = flags.flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]))
  return [...given, '--', host]
}

function explain(target: SystemTarget, stderr: string): LinkError {
  const said = stderr.trim().split(/\r?\n/).slice(-2).join(' ').replace(/\.?$/, '.')
  const problem = `ssh did not reach ${target.host}: ${said}`
  const byHand = `As the gateway’s user, run \`${shellJoin(['ssh', ...destination(target), 'true'])}\``
  if (stderr.includes('IDENTIFICATION HAS CHANGED')) {
    const fix = `${byHand}, which says how to accept the new host key if it is right.`
    return new LinkError('host key', problem, fix, 'HOST_KEY_CHANGED')
  }
  if (stderr.includes('Host key verification failed'))
    return new LinkError('host key', problem, `${byHand}, and check and accept the host key.`)
  if (/Permission denied|Too many authentication failures/.test(stderr)) {
    const fix = `${byHand}. It must work with no prompt, and an agent’s SSH_AUTH_SOCK must be in the gateway’s environment.`
    return keyRefused(problem, fix)
  }
  return new LinkError('sshd', problem, `${byHand} to see why.`)
}
