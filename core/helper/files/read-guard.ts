import { existsSync, realpathSync, statSync, type Stats } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import picomatch from 'picomatch'
import { GangwayError } from '../../protocol/errors.js'
import { escapeGlob, type ReadPolicy } from '../../protocol/files.js'
import type { Machine } from '../machine.js'
import { platform } from '../platform/index.js'
import { expandBraces, expandGlob, literalName } from './glob.js'
import { OpenFile } from './open-file.js'

/** A private key, even one after a certificate or inside JSON. Its header alone does not match. */
const PRIVATE_KEY =
  /^\s*PuTTY-User-Key-File-|-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+([\w+/]{20}|[\w-]+: )/
const KEY_SEARCH_BYTES = 16 * 1024

interface Rule {
  /** The part of the glob before its first wildcard, or '' if it may match anywhere. */
  base: string
  matchesRest: (relativePath: string) => boolean
}

const compiled = new Map<string, Rule[]>()

/** Refuses secrets by the name asked for and by the file really opened. */
export class ReadGuard {
  readonly madeAt = performance.now()
  readonly #deny: string[]
  readonly #rules: Rule[]
  readonly #secrets = new Map<string, Promise<Set<string>>>()
  #movedRules: Rule[] | undefined
  readonly #allowed: string[] | undefined
  #jobsFolder: string | undefined

  constructor(
    private readonly policy: ReadPolicy,
    private readonly machine: Machine,
  ) {
    const deny = policy.deny.flatMap((glob) => fillVariable(glob, machine.env))
    this.#deny = [...deny, escapeGlob(machine.gangwayHome)]
    this.#rules = this.#deny.flatMap((glob) => rulesOf(glob, machine))
    this.#allowed = policy.allow?.map((folder) => machine.resolve(folder))
  }

  static of({ policy }: { policy?: ReadPolicy }, machine: Machine): ReadGuard | undefined {
    return policy && new ReadGuard(policy, machine)
  }

  /** Throws unless a file may be read, or a folder entered. */
  async check(path: string): Promise<void> {
    this.checkName(path)
    if (statSync(path).isDirectory()) this.#checkReal(path, this.checkFolder(path))
    else await OpenFile.with(path, {}, (file) => this.checkOpened(path, file))
  }

  /** Before opening, so that the answer does not tell whether a denied file exists, or what it is. */
  checkName(path: string): void {
    if (this.#rules.some((rule) => matches(rule, path))) throw denied(path)
    if (this.#allowed) this.#checkAllowed(path, realPathOf(path))
  }

  /** A folder may be listed even if its files are secret. Returns its real path. */
  checkFolder(path: string): string {
    const real = realPathOf(path)
    this.#checkAllowed(path, real)
    if (!this.holdsJobs(real)) return real
    throw new GangwayError('FORBIDDEN', `${path} holds jobs’ records.`, 'Use status and get_job.')
  }

  /** A listing of the jobs' folder shows how each job ended, which not every reader may see. */
  holdsJobs(realFolder: string): boolean {
    this.#jobsFolder ??= realPathOf(join(this.machine.gangwayHome, 'jobs'))
    return below(fold(this.#jobsFolder), fold(realFolder)) !== undefined
  }

  /** After `checkName`. */
  async checkOpened(path: string, file: OpenFile): Promise<void> {
    const real = platform.realPathOfOpen(file.fd, path)
    if (real === undefined)
      throw new GangwayError('FILE_CHANGED', `${path} was replaced as it was opened.`, 'Try again.')
    this.#checkReal(path, real)
    if (this.policy.sniffKeys && PRIVATE_KEY.test(file.read(0, KEY_SEARCH_BYTES).toString()))
      throw denied(path)
    if (file.stats.nlink === 1) return
    for (const folder of ['~', escapeGlob(dirname(real))])
      if ((await this.#secretsIn(folder)).has(identityOf(file.stats))) throw denied(path)
  }

  /** The denied files in a folder; for home, also those at absolute paths. A search asks for many files. */
  #secretsIn(folder: string): Promise<Set<string>> {
    let found = this.#secrets.get(folder)
    if (found) return found
    const globs = this.#deny.filter((glob) => folder === '~' || !isAnchored(glob))
    found = identitiesAt(
      globs.flatMap((glob) => anchor(glob, folder)),
      this.machine,
    )
    this.#secrets.set(folder, found)
    return found
  }

  #checkReal(path: string, real: string): void {
    this.#checkAllowed(path, real)
    // A denied place may itself be a link to somewhere else.
    this.#movedRules ??= this.#rules.flatMap((rule) => {
      const base = rule.base && realPathOf(rule.base)
      return base === rule.base ? [] : { ...rule, base }
    })
    const rules = real === path ? this.#movedRules : [...this.#rules, ...this.#movedRules]
    if (rules.some((rule) => matches(rule, real))) throw denied(path)
  }

  /** Whether `allowRead` covers a real path. */
  isAllowed(real: string): boolean {
    const within = (folder: string) => below(realPathOf(folder), real) ?? below(folder, real)
    return this.#allowed?.some((folder) => within(folder) !== undefined) ?? true
  }

  #checkAllowed(path: string, real: string): void {
    if (this.isAllowed(real)) return
    throw new GangwayError(
      'FORBIDDEN',
      `${path} is outside the folders that allowRead opens on this computer.`,
      `Stay within: ${this.#allowed?.join(', ') ?? ''}.`,
    )
  }
}

function rulesOf(glob: string, machine: Machine): Rule[] {
  // Spelled out under home, each place has a base of its own, which can be followed if it is a link.
  const rules =
    compiled.get(glob) ??
    [...new Set([glob, ...anchor(glob, '~')])].map((each) => compile(each, machine))
  compiled.set(glob, rules)
  return rules
}

/** Replaces a leading `$VARIABLE`. If that is not set, the glob is dropped. */
function fillVariable(glob: string, env: NodeJS.ProcessEnv): string[] {
  const [, name, rest = ''] = /^\$(\w+)(\/.*)$/s.exec(glob) ?? []
  if (name === undefined) return [glob]
  return env[name] ? [escapeGlob(env[name]) + rest] : []
}

const isAnchored = (glob: string) => /^[~/]/.test(glob)

/** A glob without its braces. One that may match anywhere is tied to `folder`. */
function anchor(glob: string, folder: string): string[] {
  return expandBraces(isAnchored(glob) ? glob : `${folder}/${glob.replace(/^(\*\*\/)+/, '')}`)
}

function compile(glob: string, machine: Machine): Rule {
  const anchored = isAnchored(glob)
  const trimmed = glob.replace(/(?<=.)\/+$/, '')
  const parts = anchored ? splitAtWildcard(trimmed) : { base: '', glob: `**/${trimmed}` }
  const base = anchored ? machine.resolve(parts.base) : ''
  if (!parts.glob) return { base, matchesRest: () => true }
  const patterns = [parts.glob, `${parts.glob}/**`]
  // By default a wildcard stops at a newline, which a folder's name may hold.
  return { base, matchesRest: picomatch(patterns.map(fold), { dot: true, flags: 's' }) }
}

function splitAtWildcard(glob: string): { base: string; glob: string } {
  const segments = glob.split('/')
  const wild = segments.findIndex((segment) => literalName(segment) === undefined)
  const fixed = wild < 0 ? segments : segments.slice(0, wild)
  const base = `${fixed.map(literalName).join('/')}/`
  return { base, glob: segments.slice(fixed.length).join('/') }
}

/** Where a volume may ignore letter case and how accents are composed, a denial must too. */
const fold = (path: string) => (platform.ignoresCase ? path.normalize().toLowerCase() : path)

function matches(rule: Rule, path: string): boolean {
  const rest = below(fold(rule.base || '/'), fold(path))
  return rest !== undefined && rule.matchesRest(rest)
}

/** The part of `path` below `folder`: '' for the folder itself, undefined if it lies elsewhere. */
function below(folder: string, path: string): string | undefined {
  const prefix = folder.endsWith('/') ? folder : `${folder}/`
  if (path === folder) return ''
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined
}

export function realPathOf(path: string): string {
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

/** Bounds the search, which is common (pnpm hard-links every file) and may meet a huge folder. */
const MAX_LOOKS_IN_A_PLACE = 1000

const identityOf = ({ dev, ino }: Stats) => `${dev}:${ino}`

/**
 * The files that some globs match, or that lie in a folder that they match, nearest first.
 * Linux cannot list a file's other names, so a hard link is recognised by being one of these.
 */
async function identitiesAt(globs: string[], machine: Machine): Promise<Set<string>> {
  const identities = new Set<string>()
  for (const glob of globs.filter((each) => !each.startsWith('/proc/')))
    for await (const place of expandGlob(glob, machine)) await collect(place, identities)
  return identities
}

async function collect(place: string, identities: Set<string>): Promise<void> {
  const paths = [place]
  for (const path of paths) {
    const stats = await stat(path).catch(() => undefined)
    if (stats) identities.add(identityOf(stats))
    const room = MAX_LOOKS_IN_A_PLACE - paths.length
    if (!stats?.isDirectory() || room === 0) continue
    const names = await readdir(path).catch(() => [])
    paths.push(...names.slice(0, room).map((name) => join(path, name)))
  }
}
