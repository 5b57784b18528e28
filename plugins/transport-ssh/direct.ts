import { readFile } from 'node:fs/promises'
import { userInfo } from 'node:os'
import {
  escapeGlob,
  LinkError,
  Type,
  type Gangway,
  type Route,
  type StartCommand,
  type Static,
} from 'gangway-mcp/plugin'
import ssh2 from 'ssh2'
import { keyRefused, signIn, startCommand, type SignIn } from './client.js'
import { startWithSystemSsh } from './system.js'

const MIGRATIONS = [
  'CREATE TABLE ssh_host_keys (computer TEXT PRIMARY KEY, fingerprint TEXT NOT NULL) STRICT',
]

const DEFAULT_KEY = '~/.ssh/id_ed25519'
const OR_SYSTEM = 'If `ssh` itself reaches it, give this computer `client: system`.'

export const DirectOptions = Type.Object({
  host: Type.Optional(
    Type.String({
      minLength: 1,
      description: 'An sshd that the gateway dials. Leave it out for a tunnel.',
    }),
  ),
  client: Type.Enum(['builtin', 'system'], {
    default: 'builtin',
    description: '`system` runs the gateway’s own `ssh`, with its config, agent and known hosts.',
  }),
  sshConfig: Type.Optional(
    Type.String({
      description: 'With `client: system`, a file to read in place of ~/.ssh/config.',
    }),
  ),
  port: Type.Optional(
    Type.Integer({ minimum: 1, maximum: 65_535, description: 'That sshd’s port. Default: 22.' }),
  ),
  user: Type.Optional(
    Type.String({ description: 'Who to sign in as. Default: the gateway’s user.' }),
  ),
  key: Type.Optional(
    Type.String({ description: `The private key, on the gateway. Default: ${DEFAULT_KEY}.` }),
  ),
  passphrase: Type.Optional(Type.String({ description: 'That key’s passphrase.' })),
  hostKey: Type.Optional(
    Type.String({
      pattern: '^SHA256:[A-Za-z0-9+/]{43}$',
      description:
        'The SHA256:… from `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there. Default: pinned at first contact.',
    }),
  ),
})
type Options = Static<typeof DirectOptions> & { host: string }
type Target = Options & { user: string; port: number; key: string }

type ResolvePath = (path: string) => string

/** Computers that the gateway dials itself. */
export class DirectRoutes {
  readonly #db

  constructor(private readonly gangway: Gangway) {
    this.#db = gangway.migrate('transport-ssh', MIGRATIONS)
  }

  forget(computer: string): void {
    this.#db.prepare('DELETE FROM ssh_host_keys WHERE computer = ?').run(computer)
  }

  route(name: string, options: Options, resolvePath: ResolvePath): Route {
    if (options.client === 'system') return { start: this.#system(options, resolvePath) }
    return { start: this.#builtIn(name, options, resolvePath) }
  }

  #system(
    { hostKey, passphrase, key, sshConfig, ...rest }: Options,
    resolvePath: ResolvePath,
  ): StartCommand {
    if (hostKey !== undefined || passphrase !== undefined)
      throw new Error(
        'with `client: system`, use known_hosts and an agent in place of hostKey and passphrase.',
      )
    const target = {
      ...rest,
      key: key && this.#keepSecret(resolvePath(key)),
      sshConfig: sshConfig && resolvePath(sshConfig),
    }
    return (argv, signal) => startWithSystemSsh(target, argv, signal)
  }

  #builtIn(name: string, options: Options, resolvePath: ResolvePath): StartCommand {
    if (options.sshConfig !== undefined) throw new Error('sshConfig needs `client: system`.')
    const { host, port = 22, user: username = userInfo().username, passphrase } = options
    const target = {
      ...options,
      port,
      user: username,
      key: this.#keepSecret(resolvePath(options.key ?? DEFAULT_KEY)),
    }
    return async (argv, signal) => {
      const privateKey = await readKey(name, target)
      const pinned = target.hostKey ?? this.#pinned(name)
      const attempt = await signIn({ host, port, username, privateKey, passphrase }, pinned, signal)
      if ('failed' in attempt) throw explain(name, target, attempt)
      const { client, hostKey } = attempt
      if (pinned === undefined)
        this.#db
          .prepare('INSERT OR IGNORE INTO ssh_host_keys (computer, fingerprint) VALUES (?, ?)')
          .run(name, hostKey)
      const hangUp = () => client.destroy()
      return { ...(await startCommand(client, argv, hangUp)), kill: hangUp }
    }
  }

  /** Keeps a key's file from `read_file`, and returns its path. */
  #keepSecret(file: string): string {
    this.gangway.addSecretPaths([escapeGlob(file)])
    return file
  }

  #pinned(computer: string): string | undefined {
    return this.#db
      .prepare<[string], { fingerprint: string }>(
        'SELECT fingerprint FROM ssh_host_keys WHERE computer = ?',
      )
      .get(computer)?.fingerprint
  }
}

async function readKey(name: string, { key: file, passphrase }: Target): Promise<Buffer> {
  const fix = `Set computers.${name}.key to a private key that the gateway can read, with its passphrase if it has one. ${OR_SYSTEM}`
  const key = await readFile(file).catch(() => undefined)
  if (!key) throw new LinkError('key', `The key ${file} cannot be read.`, fix)
  const parsed = ssh2.utils.parseKey(key, passphrase)
  if (parsed instanceof Error || !parsed.isPrivateKey()) {
    throw new LinkError(
      'key',
      `${file} is not a private key that the built-in client reads, or its passphrase is wrong.`,
      fix,
    )
  }
  return key
}

function explain(
  name: string,
  target: Target,
  attempt: Extract<SignIn, { failed: string }>,
): LinkError {
  const { host, port, user, key, hostKey } = target
  if (attempt.failed === 'host key') {
    const accept = hostKey
      ? `put it in computers.${name}.hostKey`
      : `run \`gangway enroll ${name} --reset\``
    const fix = `Check it there with \`ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub\`. If it is right, ${accept}.`
    return new LinkError(
      'host key',
      `${host} showed the host key ${attempt.offered}, which is not the pinned one.`,
      fix,
      'HOST_KEY_CHANGED',
    )
  }
  if (attempt.failed === 'authentication') {
    const fix = `On the gateway, run \`ssh-copy-id -i ${key} -p ${port} ${user}@${host}\`. ${OR_SYSTEM}`
    return keyRefused(`The sshd at ${host} refused the key for ${user}.`, fix)
  }
  const fix = `Check host and port in the config, and that the computer is up: \`sudo service ssh start\` starts its sshd. ${OR_SYSTEM}`
  return new LinkError('sshd', `No sshd answered at ${host}:${port}: ${attempt.reason}.`, fix)
}
