import { existsSync, realpathSync, statSync, type Stats } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { GangwayError, toolAdvice } from '../../protocol/errors.js'
import { escapeGlob, type ReadPolicy } from '../../protocol/files.js'
import type { Machine } from '../machine.js'
import { platform } from '../platform/index.js'
import { expandGlob } from './glob.js'
import { OpenFile } from './open-file.js'
import { anchor, below, fold, isAnchored, Places } from './places.js'

/** A private key, even one after a certificate or inside JSON. Its header alone does not match. */
const PRIVATE_KEY =
  /^\s*PuTTY-User-Key-File-|-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+([\w+/]{20}|[\w-]+: )/
const KEY_SEARCH_BYTES = 16 * 1024

/** By deny list. A gateway has few, and sends the same ones with every read. */
const compiled = new Map<string, Places>()

function compile(globs: string[], machine: Machine): Places {
  const key = globs.join('\0')
  const places = compiled.get(key) ?? Places.of(globs, machine)
  compiled.set(key, places)
  return places
}

/** Refuses secrets by the name asked for and by the file really opened. */
export class ReadGuard {
  readonly madeAt = performance.now()
  readonly #deny: string[]
  readonly #denied: Places
  readonly #secrets = new Map<string, Promise<Set<string>>>()
  #moved: Places | undefined
  readonly #logs: Places
  #movedLogs: Places | undefined
  readonly #allowed: string[] | undefined
  #jobsFolder: string | undefined

  constructor(
    private readonly policy: ReadPolicy,
    private readonly machine: Machine,
  ) {
    const fill = (globs: string[]) => globs.flatMap((glob) => fillVariable(glob, machine.env))
    this.#deny = [...fill(policy.deny), escapeGlob(machine.gangwayHome)]
    this.#denied = compile(this.#deny, machine)
    this.#logs = compile(fill(policy.logs ?? []), machine)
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
    if (this.#denied.has(path)) throw denied(path)
    if (this.#logs.has(path)) throw onlyMasked(path)
    if (this.#allowed) this.#checkAllowed(path, realPathOf(path))
  }

  /** A folder may be listed even if its files are secret. Returns its real path. */
  checkFolder(path: string): string {
    const real = realPathOf(path)
    this.#checkAllowed(path, real)
    if (!this.holdsJobs(real)) return real
    throw new GangwayError(
      'FORBIDDEN',
      `${path} holds jobs’ records.`,
      toolAdvice(['status', 'get_job'], 'Use status and get_job.'),
    )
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
    this.#moved ??= this.#denied.moved(realPathOf)
    if (this.#moved.has(real) || (real !== path && this.#denied.has(real))) throw denied(path)
    this.#movedLogs ??= this.#logs.moved(realPathOf)
    if (this.#movedLogs.has(real) || this.#logs.has(real)) throw onlyMasked(path)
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

/** Replaces a leading `$VARIABLE`. If that is not set, the glob is dropped. */
function fillVariable(glob: string, env: NodeJS.ProcessEnv): string[] {
  const [, name, rest = ''] = /^\$(\w+)(\W.*)$/s.exec(glob) ?? []
  if (name === undefined) return [glob]
  return env[name] ? [escapeGlob(env[name]) + rest] : []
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
    toolAdvice('run_command', 'If the owner wants it read, use run_command.'),
  )
}

function onlyMasked(path: string): GangwayError {
  return new GangwayError(
    'FORBIDDEN',
    `${path} is among an agent’s logs, which may quote secrets, and this token reads those only masked.`,
    toolAdvice(['agent_transcript', 'agent_activity'], 'Use agent_transcript or agent_activity.'),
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
