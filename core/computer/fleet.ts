import Type from 'typebox'
import type { Caller } from '../auth/caller.js'
import type { Config } from '../config/config.js'
import { ComputerSettings, DEFAULT_COMPUTERS } from '../config/schema.js'
import { dataOf, GangwayError, messageOf, type Advice } from '../../protocol/errors.js'
import { escapeGlob, type ReadPolicy } from '../../protocol/files.js'
import { suggest } from '../schema/nearest.js'
import type { Store } from '../store/store.js'
import type { Computer } from './computer.js'
import { computerHandle } from './handle.js'
import { Link, toLinkError, type Connection } from './link.js'
import { ComputerRecords } from './records.js'
import { SECRET_PATHS } from './secret-paths.js'
import type { Transport } from './transport.js'

const COMPUTER_NAME = /^[A-Za-z][\w.-]{0,63}$/
const TransportChoice = Type.Object({ transport: Type.String() }, { additionalProperties: true })

interface HandleTerms {
  signal?: AbortSignal
  /** Of the caller for whom it works, if there is one. */
  scope?: Caller['scope']
  /** Hears of each request. */
  onUse?: () => void
  /** Hears of a large file's progress. */
  onTransfer?: () => void
}

/** All the computers in the config. */
export class Fleet {
  readonly transports = new Map<string, Transport>()
  readonly secretPaths = [...SECRET_PATHS]
  readonly logPaths: string[] = []
  readonly offlineAdvice: ((computer: string) => Advice | undefined)[] = []
  readonly records: ComputerRecords
  /** In the config's order. Empty until `assemble`. */
  readonly links: Link[] = []

  constructor(
    private readonly config: Config,
    private readonly store: Store,
  ) {
    this.records = new ComputerRecords(store)
    const ownFiles = [config.dataDir, config.file].filter((path) => path !== undefined)
    this.secretPaths.push(...ownFiles.map(escapeGlob))
  }

  /** Reads `computers`, once the plugins have brought their transports. */
  assemble(): void {
    const configured = this.config.document.keys(['computers'])
    if (configured?.length) this.links.push(...configured.map((name) => this.#makeLink(name)))
    else this.links.push(this.#makeLink('here', DEFAULT_COMPUTERS.here))
  }

  /** The computers that a caller may use; only the named one, if there is a name. */
  choose(principal: { computers?: readonly string[] }, name?: string): [Link, ...Link[]] {
    const allowed = this.links.filter((link) => principal.computers?.includes(link.name) ?? true)
    const [first, ...rest] = allowed.filter((link) => name === undefined || link.name === name)
    if (first) return [first, ...rest]
    const names = allowed.map((link) => link.name)
    if (name === undefined || principal.computers) {
      const problem = `This token may use only: ${names.join(', ') || 'computers that are not in the config'}.`
      throw new GangwayError('FORBIDDEN', problem, 'Ask the owner for a wider one.')
    }
    throw new GangwayError('NOT_FOUND', `There is no computer "${name}".`, suggest(name, names))
  }

  link(name: string): Link {
    return this.choose({}, name)[0]
  }

  handle(link: Link, { signal, scope, onUse, onTransfer }: HandleTerms = {}): Computer {
    const connect = () => {
      onUse?.()
      return this.#connect(link)
    }
    return computerHandle({
      link,
      connect,
      signal,
      onTransfer,
      readPolicy: () => this.#readPolicy(link, scope),
    })
  }

  /** The fix for a link that is down, with what plugins add to it. */
  advise(link: Link, failure: GangwayError): Advice {
    const { code, fix } = dataOf(failure)
    if (code !== 'COMPUTER_OFFLINE') return fix
    return [fix, ...this.offlineAdvice.map((advise) => advise(link.name) ?? '')]
  }

  async #connect(link: Link): Promise<Connection> {
    try {
      return await link.connect()
    } catch (error) {
      const failure = toLinkError(error)
      const seen = link.lastSeenAt === undefined ? 'never seen' : `last seen ${link.lastSeenAt}`
      const problem = `"${link.name}" is not connected (${seen}). ${failure.problem}`
      throw new GangwayError(failure.code, problem, this.advise(link, failure))
    }
  }

  #readPolicy({ parts: { settings } }: Link, scope: Caller['scope'] = 'control'): ReadPolicy {
    return {
      deny: [...this.secretPaths, ...settings.denyRead],
      logs: scope === 'control' ? undefined : this.logPaths,
      allow: settings.allowRead,
      sniffKeys: true,
    }
  }

  #makeLink(name: string, fallback?: object): Link {
    const { document, secrets } = this.config
    const path = ['computers', name]
    if (!COMPUTER_NAME.test(name)) {
      const fix = 'Start with a letter, and use letters, digits, - and _.'
      throw document.mistake(path, `is not a usable name. ${fix}`)
    }
    const choice = document.read(path, TransportChoice, fallback)
    const transport = this.#transportFor(path, choice.transport)
    const schema = Type.Object({ ...transport.options?.properties, ...ComputerSettings.properties })
    const settings = document.read(path, schema, fallback)
    try {
      const resolvePath = (given: string) => this.config.resolvePath(given)
      const route = transport.route({ name, options: settings, resolvePath })
      const gateway = { gatewayId: this.store.gatewayId, secretNames: [...secrets.keys()] }
      return new Link({ name, settings, transport, route, records: this.records, ...gateway })
    } catch (error) {
      throw document.mistake(path, `cannot be used: ${messageOf(error)}`)
    }
  }

  #transportFor(path: string[], name: string): Transport {
    const transport = this.transports.get(name)
    if (transport) return transport
    const loaded = [...this.transports.keys()].join(', ') || 'none'
    throw this.config.document.mistake(
      [...path, 'transport'],
      `is "${name}", which no plugin provides (loaded: ${loaded}). Correct it, or add \`transport-${name}:\` under plugins.`,
    )
  }
}

/** For `status`: commands may miss programs that the user has in a terminal. */
export async function checkProfile(computer: Computer) {
  const { profileProblem } = await computer.facts()
  if (profileProblem === undefined) return []
  const detail = `${profileProblem}, so commands may lack part of the PATH that a terminal has.`
  const fix =
    'Make the profile skip that step when `[ -t 0 ]` fails, or set PATH in this computer’s `env` in the config.'
  return [{ name: 'profile', ok: false, optional: true, detail, fix }]
}
