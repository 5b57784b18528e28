import { existsSync, readlinkSync, realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import picomatch from 'picomatch'
import { escapeGlob } from '../computer/files.js'
import { movedLogins } from '../computer/secret-paths.js'
import { GangwayError } from '../protocol/errors.js'
import { expandBraces, literalName } from './glob.js'
import { hasNameAmong } from './hard-links.js'
import type { Machine } from './machine.js'
import type { OpenFile } from './open-file.js'

/** Alone, after a certificate, or in a cloud account's JSON. A mere mention of the header is no key. */
const PRIVATE_KEY =
  /^\s*PuTTY-User-Key-File-|-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+([\w+/]{20}|[\w-]+: )/
const KEY_SEARCH_BYTES = 16 * 1024

export interface ReadPolicy {
  /** Globs. One that matches a folder denies all that is in it. */
  deny: string[]
  /** If set, the only folders that may be entered. */
  allow?: string[]
}

interface Rule {
  /** The part of the glob before its first wildcard, or '' if it may match anywhere. */
  base: string
  matchesRest: (relativePath: string) => boolean
}

const compiled = new Map<string, Rule[]>()

/** Refuses secrets by the name asked for and by the file really opened. */
export class ReadGuard {
  readonly #deny: string[]
  #jobsFolder: string | undefined

  constructor(
    private readonly policy: ReadPolicy,
    private readonly machine: Machine,
  ) {
    this.#deny = [...policy.deny, escapeGlob(machine.gangwayHome), ...movedLogins(machine.env)]
  }

  /** Before opening, so that the answer does not tell whether a denied file exists, or what it is. */
  checkName(path: string): void {
    if (this.#rules().some((rule) => matches(rule, rule.base, path))) throw denied(path)
    this.#checkAllowed(path, realPathOf(path))
  }

  /** A folder may be listed even if its files are secret. Returns its real path. */
  checkFolder(path: string): string {
    const real = realPathOf(path)
    this.#checkAllowed(path, real)
    if (!this.holdsJobs(real)) return real
    throw new GangwayError('FORBIDDEN', `${path} holds jobs’ records.`, 'Use status and get_job.')
  }

  /** The names and links in there tell how jobs fared, which not every reader may know. */
  holdsJobs(realFolder: string): boolean {
    this.#jobsFolder ??= realPathOf(join(this.machine.gangwayHome, 'jobs'))
    return below(this.#jobsFolder, realFolder) !== undefined
  }

  /** After `checkName`. */
  async checkOpened(path: string, file: OpenFile): Promise<void> {
    const real = readlinkSync(`/proc/self/fd/${file.fd}`).replace(/ \(deleted\)$/, '')
    this.#checkAllowed(path, real)
    // The denied place may itself be a link, as the Bots' data folder is.
    const isDenied = (rule: Rule) =>
      (real !== path && matches(rule, rule.base, real)) ||
      (rule.base !== '' && matches(rule, realPathOf(rule.base), real))
    if (this.#rules().some(isDenied)) throw denied(path)
    if (PRIVATE_KEY.test(file.read(0, KEY_SEARCH_BYTES).toString())) throw denied(path)
    if (file.stats.nlink === 1) return
    const folders = ['~', escapeGlob(dirname(real))]
    const places = this.#deny.flatMap((glob) => anchor(glob, folders))
    if (await hasNameAmong(file.stats, places, this.machine)) throw denied(path)
  }

  #checkAllowed(path: string, real: string): void {
    const { allow } = this.policy
    const folders = allow?.map((folder) => this.machine.resolve(folder))
    const within = (folder: string) => below(realPathOf(folder), real) ?? below(folder, real)
    if (!folders || folders.some((folder) => within(folder) !== undefined)) return
    throw new GangwayError(
      'FORBIDDEN',
      `${path} is outside the folders that allowRead opens on this computer.`,
      `Stay within: ${folders.join(', ')}.`,
    )
  }

  #rules(): Rule[] {
    return this.#deny.flatMap((glob) => {
      // Spelled out under home, each place has a base of its own, which can be followed if it is a link.
      const rules =
        compiled.get(glob) ??
        [...new Set([glob, ...anchor(glob, ['~'])])].map((each) => compile(each, this.machine))
      compiled.set(glob, rules)
      return rules
    })
  }
}

const isAnchored = (glob: string) => /^[~/]/.test(glob)

/** A glob without its braces. One that may match anywhere is tied to each of `folders`. */
function anchor(glob: string, folders: string[]): string[] {
  const tied = (folder: string) => `${folder}/${glob.replace(/^(\*\*\/)+/, '')}`
  return (isAnchored(glob) ? [glob] : folders.map(tied)).flatMap(expandBraces)
}

function compile(glob: string, machine: Machine): Rule {
  const anchored = isAnchored(glob)
  const trimmed = glob.replace(/(?<=.)\/+$/, '')
  const parts = anchored ? splitAtWildcard(trimmed) : { base: '', glob: `**/${trimmed}` }
  const base = anchored ? machine.resolve(parts.base) : ''
  if (!parts.glob) return { base, matchesRest: () => true }
  const patterns = [parts.glob, `${parts.glob}/**`]
  // By default a wildcard stops at a newline, which a folder's name may hold.
  const test = picomatch(patterns, { dot: true, flags: 's' })
  return { base, matchesRest: (relativePath) => test(relativePath) }
}

function splitAtWildcard(glob: string): { base: string; glob: string } {
  const segments = glob.split('/')
  const wild = segments.findIndex((segment) => literalName(segment) === undefined)
  const fixed = wild < 0 ? segments : segments.slice(0, wild)
  return {
    base: `${fixed.map(literalName).join('/')}/`,
    glob: segments.slice(fixed.length).join('/'),
  }
}

function matches(rule: Rule, base: string, path: string): boolean {
  const rest = below(base || '/', path)
  return rest !== undefined && rule.matchesRest(rest)
}

/** The part of `path` below `folder`: '' for the folder itself, undefined if it lies elsewhere. */
function below(folder: string, path: string): string | undefined {
  const prefix = folder.endsWith('/') ? folder : `${folder}/`
  if (path === folder) return ''
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined
}

function realPathOf(path: string): string {
  try {
    // Most denied places do not exist, and asking first spares the cost of an exception.
    return existsSync(path) ? realpathSync.native(path) : path
  } catch {
    return path // A link in /proc may lead to a file that no longer has a name.
  }
}

function denied(path: string): GangwayError {
  return new GangwayError(
    'FORBIDDEN',
    `${path} may hold secrets, so it cannot be read without the owner's confirmation.`,
    'If the owner wants it read, use run_command.',
  )
}
