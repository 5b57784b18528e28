import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import Type, { type Static } from 'typebox'
import { Masker } from '../masking/masker.js'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import { localUrl, parseAddress, type Address } from './address.js'
import { ConfigDocument, UnsetVariable } from './document.js'
import { DEFAULT_DATA_DIR, Settings } from './schema.js'

/** A config may use these to build a path. Commands need them, and they are no secret. */
const ORDINARY_VARIABLE = /^(HOME|PATH|USER|LOGNAME|SHELL|PWD|LANG|TMPDIR|DISPLAY|XDG_\w+)$/

interface Serving {
  settings: Static<typeof Settings>
  listen: Address
  publicUrl: string | undefined
}

export class Config {
  readonly document: ConfigDocument
  readonly dataDir: string
  /** The environment variables that the config names and that may be secret, with their values. */
  readonly secrets: Map<string, string>
  /** Hides those values too, but for any that links and ids are made of. */
  readonly masker: Masker
  /** Most commands need only `dataDir`, so an unset variable here fails only those that use it. */
  readonly #serving: Serving | UnsetVariable

  /** `file` is undefined for the default set-up. */
  constructor(
    readonly file: string | undefined,
    text: string,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    // The parser takes a lone CR for text, which would make one comment of a whole file.
    const lines = text.replace(/\r\n?/g, '\n')
    this.document = new ConfigDocument(file ?? 'the default config', lines, env)
    this.#serving = this.#readServing(env)
    const dataDir = this.document.read(['dataDir'], Type.String(), DEFAULT_DATA_DIR)
    this.dataDir = this.resolvePath(dataDir)
    const variables = [...this.document.variables()]
    this.secrets = new Map(variables.filter(([name]) => !ORDINARY_VARIABLE.test(name)))
    const shown =
      this.#serving instanceof UnsetVariable
        ? ''
        : [`${this.publicUrl}/`, ...Object.keys(this.settings.computers ?? {})].join(' ')
    this.masker = new Masker([...this.secrets.values()].filter((value) => !shown.includes(value)))
  }

  get settings(): Static<typeof Settings> {
    return this.#requireServing().settings
  }

  /** A port of 0 is replaced by the real one once the gateway listens. */
  get listen(): Address {
    return this.#requireServing().listen
  }

  /** An origin: it has no path and no trailing slash. */
  get publicUrl(): string {
    return this.#requireServing().publicUrl ?? localUrl(this.listen)
  }

  /** Resolves a path on the gateway's machine: `~` is home, and the rest is relative to the file. */
  resolvePath(path: string): string {
    const base = this.file === undefined ? '.' : dirname(this.file)
    return resolve(base, /^~(\/|$)/.test(path) ? join(homedir(), path.slice(1)) : path)
  }

  #requireServing(): Serving {
    if (this.#serving instanceof UnsetVariable) throw this.#serving
    return this.#serving
  }

  #readServing({ GANGWAY_LISTEN }: NodeJS.ProcessEnv): Serving | UnsetVariable {
    try {
      const settings = this.document.read([], Settings)
      const listen = GANGWAY_LISTEN
        ? parseAddress(GANGWAY_LISTEN)
        : this.#readListen(settings.listen)
      return { settings, listen, publicUrl: this.#readPublicUrl(settings.publicUrl) }
    } catch (error) {
      if (error instanceof UnsetVariable) return error
      throw error
    }
  }

  #readListen(text: string): Address {
    try {
      return parseAddress(text)
    } catch (error) {
      throw this.document.mistake(['listen'], `is wrong: ${messageOf(error)}`)
    }
  }

  #readPublicUrl(text: string | undefined): string | undefined {
    if (text === undefined) return undefined
    const url = URL.parse(text)
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin
    throw this.document.mistake(
      ['publicUrl'],
      'must be a scheme and a host with no path, such as https://gangway.example.com.',
    )
  }
}

/** Loads the config that `--config` names, or else the first one found in the usual places. */
export function loadConfig(named: string | undefined): Config {
  const usual = ['gangway.yaml', homeConfig()]
  const found = named ?? (process.env.GANGWAY_CONFIG || usual.find((path) => existsSync(path)))
  if (found === undefined) return new Config(undefined, '')
  const file = resolve(found)
  return new Config(file, readText(file))
}

/** Whether the user pointed at this config, as opposed to its lying in the current folder. */
export function isChosen({ file }: Config, named: string | undefined): boolean {
  return named !== undefined || Boolean(process.env.GANGWAY_CONFIG) || file === homeConfig()
}

function homeConfig(): string {
  return join(homedir(), '.config/gangway/gangway.yaml')
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (error) {
    throw new GangwayError(
      'INVALID_CONFIG',
      `Cannot read ${file}: ${messageOf(error)}.`,
      'Check the path and that the file is saved as UTF-8, or write one with `gangway init`.',
    )
  }
}
