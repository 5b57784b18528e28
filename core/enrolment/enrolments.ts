import { EventEmitter } from 'node:events'
import { join } from 'node:path'
import Type from 'typebox'
import type { AuditLog } from '../audit/log.js'
import type { Publication, Published } from '../auth/publication.js'
import { OWNER } from '../auth/caller.js'
import { newSecret, sha256 } from '../auth/secrets.js'
import type { Fleet } from '../computer/fleet.js'
import type { Link } from '../computer/link.js'
import { fixOnComputer, shellJoin } from '../../protocol/shell-words.js'
import { LinkError, type StartCommand } from '../computer/transport.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import { Checker } from '../schema/checker.js'
import type { Store } from '../store/store.js'
import { enrolCommand, installerFor, checkDownloadUrl } from './installer.js'

const MIGRATIONS = [
  `CREATE TABLE invitations (
    computer TEXT PRIMARY KEY,
    secretHash TEXT NOT NULL UNIQUE,
    expiresAt TEXT NOT NULL
  ) STRICT`,
]

const INVITATION_MS = 15 * 60_000

/** What the installer gives a transport's program to present. */
const application = new Checker(
  Type.Object(
    {
      secret: Type.String({ maxLength: 100 }),
      machineId: Type.String({ maxLength: 500 }),
      home: Type.String({ pattern: '^/[^\\u0000-\\u001f`]*$', maxLength: 1000 }),
    },
    { additionalProperties: true },
  ),
)

export interface Invitation {
  /** Null for a computer that the gateway dials, which has only its pins to reset. */
  command: string | null
  expiresAt: string | null
  warnings: string[]
}

/** What core does for a transport whose computers dial in. */
export interface DialIn {
  /** The keys that were stored when a computer enrolled with this transport, while it is in the config. */
  keysOf(computer: string): Record<string, string> | undefined
  /**
   * Spends the secret in the JSON that `link enrol` was given, and stores `keys` with the computer's
   * identity in the same transaction. Returns the computer's name, or throws a `GangwayError`.
   */
  enrol(application: unknown, keys: Record<string, string>): string
  /** Offers a new connection. It rejects, and the old one stays, unless this is the right machine. */
  offer(computer: string, start: StartCommand): Promise<void>
  /** The error for a computer that has no connection: never enrolled, or its keeper must redial. */
  absent(computer: string, hop: string, problem: string): LinkError
  /** Hears that a computer's keys were replaced or forgotten, so its connections must end. */
  onRevoked(listener: (computer: string) => void): void
  /** The installer with this SHA-256, for a transport that serves downloads itself. */
  installer(hash: string): string | undefined
  /** Says that the place where computers dial also serves the gateway's `/mcp`, at this URL. */
  publish(url: string): Published
}

export class Enrolments {
  readonly #db
  readonly #events = new EventEmitter<{ revoked: [computer: string] }>()

  constructor(
    store: Store,
    private readonly config: Config,
    private readonly fleet: Fleet,
    private readonly audit: AuditLog,
  ) {
    this.#db = store.migrate('core/invitations', MIGRATIONS)
  }

  invite(name: string, reset: boolean): Invitation {
    const link = this.fleet.links.find((each) => each.name === name)
    const enrolment = link?.parts.route.enrolment
    if (link && !enrolment && reset) {
      this.#recordInvitation(name, reset)
      this.#forget(link)
      return { command: null, expiresAt: null, warnings: [] }
    }
    if (!link || !enrolment) throw cannotEnrol(name, link, this.config)

    const { hash } = installerFor(enrolment)
    const settings = {
      ...enrolment.settings(),
      computer: name,
      'identity-file': link.identityFile ?? '',
    }
    const url = enrolment.downloadUrl?.(hash) ?? `${this.config.publicUrl}/enroll/${hash}`
    const warnings = checkDownloadUrl(url)
    this.#recordInvitation(name, reset)
    if (reset) this.#forget(link)
    const secret = newSecret()
    const expiresAt = new Date(Date.now() + INVITATION_MS).toISOString()
    this.#db
      .prepare(
        'INSERT OR REPLACE INTO invitations (computer, secretHash, expiresAt) VALUES (?, ?, ?)',
      )
      .run(name, sha256(secret), expiresAt)
    return { command: enrolCommand({ url, hash, secret, settings }), expiresAt, warnings }
  }

  installer(hash: string): string | undefined {
    return this.fleet.links
      .flatMap(({ parts: { route } }) => (route.enrolment ? installerFor(route.enrolment) : []))
      .find((installer) => installer.hash === hash)?.text
  }

  forTransport(transport: string, publication: Publication): DialIn {
    const { records } = this.fleet
    const keysOf = (computer: string) => {
      // The keys of a computer that has left the config are kept for its return, and open nothing.
      if (!this.fleet.links.some(({ name }) => name === computer)) return undefined
      const { enrolledBy, keys = '{}' } = records.get(computer)
      return enrolledBy === transport ? (JSON.parse(keys) as Record<string, string>) : undefined
    }
    return {
      keysOf,
      publish(url) {
        publication.url = url
        return publication
      },
      enrol: (given, keys) => this.#enrol(transport, given, keys),
      offer: async (computer, start) => {
        await this.fleet.link(computer).adopt(start)
      },
      absent(computer, hop, problem) {
        const { keeper } = records.get(computer)
        if (keysOf(computer) && keeper !== undefined) {
          return new LinkError(hop, problem, fixOnComputer(shellJoin([keeper, 'ensure'])))
        }
        const fix = `On the gateway, run \`gangway enroll ${computer}\`, then run the command that it prints on the computer, or paste it to an agent there after "Please run this in your shell:".`
        return new LinkError(
          'enrolment',
          `It has never been enrolled with the ${transport} transport.`,
          fix,
        )
      },
      onRevoked: (listener) => void this.#events.on('revoked', listener),
      installer: (hash) => this.installer(hash),
    }
  }

  #enrol(transport: string, given: unknown, keys: Record<string, string>): string {
    const checked = application.check(given)
    const secretHash = checked.ok ? sha256(checked.value.secret) : ''
    const invited = this.#db
      .prepare('SELECT computer FROM invitations WHERE secretHash = ? AND expiresAt > ?')
      .pluck()
      .get(secretHash, new Date().toISOString())
    const link = this.fleet.links.find(
      ({ name, parts }) => name === invited && parts.transport.name === transport,
    )
    if (!checked.ok || !link) {
      this.audit.recordStranger({ tool: 'enroll', outcome: 'UNAUTHORIZED' })
      const problem =
        'This command has been used already, has expired, or was replaced by a newer one.'
      throw new GangwayError('UNAUTHORIZED', problem, 'Get a new one with `gangway enroll`.')
    }

    const { machineId, home } = checked.value
    const refusal = link.judge(machineId)
    this.audit.record({
      tool: 'enroll',
      computer: link.name,
      arguments: keys,
      outcome: refusal?.code ?? 'ok',
    })
    if (refusal) throw refusal
    this.#db.transaction(() => {
      this.#db.prepare('DELETE FROM invitations WHERE computer = ?').run(link.name)
      const keeper = join(home, 'bin/keeper')
      this.fleet.records.update(link.name, {
        machineId,
        enrolledBy: transport,
        keys: JSON.stringify(keys),
        keeper,
      })
    })()
    this.#disconnect(link)
    return link.name
  }

  #recordInvitation(computer: string, reset: boolean): void {
    const { account, client } = OWNER
    const event = { account, client, computer, tool: 'enroll-invite', arguments: { reset } }
    this.audit.record({ ...event, outcome: 'ok' })
  }

  #forget(link: Link): void {
    this.fleet.records.forget(link.name)
    this.#disconnect(link)
  }

  #disconnect(link: Link): void {
    this.#events.emit('revoked', link.name)
    link.current?.session.close('its keys were replaced')
  }
}

function cannotEnrol(name: string, link: Link | undefined, { file }: Config): GangwayError {
  if (link) {
    return new GangwayError(
      'INVALID_CONFIG',
      `The gateway reaches "${name}" by itself, so there is nothing to enrol.`,
      'To have a computer dial in, give it `transport: ssh` with no `host`.',
    )
  }
  const where =
    file === undefined
      ? 'Write a config with `gangway init`, and put this in it'
      : `Merge this into ${file}`
  const yaml = [
    'publicUrl: https://gangway.example.com # where the computer reaches this gateway',
    'plugins:',
    '  transport-ssh:',
    '    tunnel: 0.0.0.0:7422',
    '  tools-shell:',
    '  tools-agents:',
    '  tools-desktop:',
    '  tools-imagine:',
    'computers:',
    `  ${name}: { transport: ssh }`,
  ]
  const fix = `${where}:\n\n${yaml.join('\n')}\n\nThen open TCP port 7422 in this server's firewall, run \`gangway reload\`, and enrol again.`
  return new GangwayError('INVALID_CONFIG', `The config has no computer "${name}".`, fix)
}
