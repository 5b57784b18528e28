import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import type { Static } from 'typebox'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { localUrl, parseAddress, type Address } from './address.js'
import { ConfigDocument } from './document.js'
import { Settings } from './schema.js'

/** A config may use these to build a path. Commands need them, and they are no secret. */
const ORDINARY_VARIABLE = /^(HOME|PATH|USER|LOGNAME|SHELL|PWD|LANG|TMPDIR|DISPLAY|XDG_\w+)$/

export class Config {
  readonly document: ConfigDocument
  readonly settings: Static<typeof Settings>
  readonly dataDir: string
  /** A port of 0 is replaced by the real one once the gateway listens. */
  readonly listen: Address
  /** The environment variables that the config names and that may be secret, with their values. */
  readonly secrets: Map<string, string>
  readonly #publicUrl: string | undefined

  /** `file` is undefined for the default set-up. */
  constructor(
    readonly file: string | undefined,
    text: string,
    env: NodeJS.ProcessEnv = process.env,
  ) {
    // The parser takes a lone CR for text, which would make one comment of a whole file.
    const lines = text.replace(/\r\n?/g, '\n')
    this.document = new ConfigDocument(file ?? 'the default config', lines, env)
    this.settings = this.document.read([], Settings)
    this.dataDir = this.resolvePath(this.settings.dataDir)
    this.listen = env.GANGWAY_LISTEN ? parseAddress(env.GANGWAY_LISTEN) : this.#readListen()
    this.#publicUrl = this.#readPublicUrl()
    const variables = [...this.document.variables()]
    this.secrets = new Map(variables.filter(([name]) => !ORDINARY_VARIABLE.test(name)))
  }

  /** An origin: it has no path and no trailing slash. */
  get publicUrl(): string {
    return this.#publicUrl ?? localUrl(this.listen)
  }

  /** Resolves a path on the gateway's machine: `~` is home, and the rest is relative to the file. */
  resolvePath(path: string): string {
    const base = this.file === undefined ? '.' : dirname(this.file)
    return resolve(base, /^~(\/|$)/.test(path) ? join(homedir(), path.slice(1)) : path)
  }

  #readListen(): Address {
    try {
      return parseAddress(this.settings.listen)
    } catch (error) {
      throw this.document.mistake(['listen'], `is wrong: ${messageOf(error)}`)
    }
  }

  #readPublicUrl(): string | undefined {
    if (this.settings.publicUrl === undefined) return undefined
    const url = URL.parse(this.settings.publicUrl)
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin
    throw this.document.mistake(
      ['publicUrl'],
      'must be a scheme and a host with no path, such as https://gangway.example.com.',
    )
  }
}

/** Loads the config that `--config` names, or else the first one found in the usual places. */
export function loadConfig(named: string | undefined): Config {
  const usual = ['gangway.yaml', join(homedir(), '.config/gangway/gangway.yaml')]
  const found = named ?? (process.env.GANGWAY_CONFIG || usual.find((path) => existsSync(path)))
  if (found === undefined) return new Config(undefined, '')
  const file = resolve(found)
  return new Config(file, readText(file))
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
