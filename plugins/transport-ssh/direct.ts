import { readFile } from 'node:fs/promises'
import { userInfo } from 'node:os'
import { LinkError, Type, type Gangway, type Route, type Static } from 'gangway-mcp/plugin'
import ssh2 from 'ssh2'
import { signIn, startCommand, type SignIn } from './client.js'

const MIGRATIONS = [
  'CREATE TABLE ssh_host_keys (computer TEXT PRIMARY KEY, fingerprint TEXT NOT NULL) STRICT',
]

export const DirectOptions = Type.Object({
  host: Type.Optional(
    Type.String({
      minLength: 1,
      description: 'An sshd that the gateway dials. Leave it out for a tunnel.',
    }),
  ),
  port: Type.Integer({
    minimum: 1,
    maximum: 65_535,
    default: 22,
    description: 'That sshd’s port.',
  }),
  user: Type.Optional(
    Type.String({ description: 'Who to sign in as. Default: the gateway’s user.' }),
  ),
  key: Type.String({
    default: '~/.ssh/id_ed25519',
    description: 'The private key, on the gateway.',
  }),
  passphrase: Type.Optional(Type.String({ description: 'That key’s passphrase.' })),
  hostKey: Type.Optional(
    Type.String({
      pattern: '^SHA256:[A-Za-z0-9+/]{43}$',
      description:
        'The SHA256:… from `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` there. Default: pinned at first contact.',
    }),
  ),
})
type Target = Static<typeof DirectOptions> & { host: string; user: string }

/** Computers that the gateway dials itself. */
export class DirectRoutes {
  readonly #db

  constructor(private readonly gangway: Gangway) {
    this.#db = gangway.migrate('transport-ssh', MIGRATIONS)
  }

  forget(computer: string): void {
    this.#db.prepare('DELETE FROM ssh_host_keys WHERE computer = ?').run(computer)
  }

  route(name: string, options: Static<typeof DirectOptions> & { host: string }): Route {
    const target = {
      ...options,
      user: options.user ?? userInfo().username,
      key: this.gangway.resolvePath(options.key),
    }
    const { host, port, user: username, passphrase } = target
    return {
      start: async (argv, signal) => {
        const privateKey = await readKey(name, target)
        const pinned = target.hostKey ?? this.#pinned(name)
        const attempt = await signIn(
          { host, port, username, privateKey, passphrase },
          pinned,
          signal,
        )
        if ('failed' in attempt) throw explain(name, target, attempt)
        const { client, hostKey } = attempt
        if (pinned === undefined)
          this.#db.prepare('INSERT OR IGNORE INTO ssh_host_keys VALUES (?, ?)').run(name, hostKey)
        const hangUp = () => client.destroy()
        return { ...(await startCommand(client, argv, hangUp)), kill: hangUp }
      },
    }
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
  const fix = `Set computers.${name}.key to a private key that the gateway can read, with its passphrase if it has one.`
  const key = await readFile(file).catch(() => undefined)
  if (!key) throw new LinkError('key', `The key ${file} cannot be read.`, fix)
  const parsed = ssh2.utils.parseKey(key, passphrase)
  if (parsed instanceof Error || !parsed.isPrivateKey()) {
    throw new LinkError('key', `${file} is not a private key, or its passphrase is wrong.`, fix)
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
    const fix = `On the gateway, run \`ssh-copy-id -i ${key} -p ${port} ${user}@${host}\`.`
    return new LinkError('key', `The sshd at ${host} refused the key for ${user}.`, fix)
  }
  const fix =
    'Check host and port in the config, and that the computer is up: `sudo service ssh start` starts its sshd.'
  return new LinkError('sshd', `No sshd answered at ${host}:${port}: ${attempt.reason}.`, fix)
}
