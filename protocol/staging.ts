// New content is first written to a temporary file beside its target. That is renamed into place if
// nothing is lost by it, so that a reader never sees a part. Otherwise the target is overwritten in
// place, once whole copies of both versions are on the disk.
import { execFile } from 'node:child_process'
import { constants, statSync, type Stats } from 'node:fs'
import * as fs from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { codeOf, GangwayError, messageOf } from './errors.js'
import { judge, overwrite } from './in-place.js'
import { FileLock } from './locks.js'
import {
  syncFolder,
  WriteJournal,
  type JournalEntry,
  type JournalOptions,
} from './write-journal.js'

/** Node cannot see ACLs or extended attributes, so `cp` carries them. BusyBox's refuses these options. */
const GNU_CP = ['cp', '--attributes-only', '--preserve=mode,xattr']
/** This one also copies the content, so it has to run first. */
const APPLE_CP = ['/bin/cp', '-p']
const IS_MAC = process.platform === 'darwin'
const CP_DEADLINE_MS = 30_000
const { O_RDONLY, O_RDWR, O_NOFOLLOW, O_NONBLOCK } = constants

export interface StagedWrite<Result> {
  /** An absolute path that is not a link. */
  target: string
  ifExists: 'fail' | 'overwrite'
  /** For a new file. */
  mode?: number
  /** Always renames, and keeps only the owner and mode. For files that other programs may be reading. */
  mustBeAtomic?: boolean
  fill: (file: fs.FileHandle) => Promise<Result>
  /** Runs last before the target changes, while no other write of this process can touch it. */
  check?: () => Promise<void>
}

export class Staging {
  readonly #journal: WriteJournal

  constructor(options: JournalOptions) {
    this.#journal = new WriteJournal(options)
  }

  /** Keeps an existing file's other hard links, owner, mode, ACL and extended attributes. */
  async write<Result>(write: StagedWrite<Result>): Promise<Result> {
    const entry = this.#journal.add(write.target)
    try {
      const existing = statOf(write.target)
      const mode = existing ? 0o600 : write.mode
      return await withFile(copiesOf(entry).fresh, 'wx+', mode, (file) =>
        this.#fillAndPlace(write, entry, file, existing),
      )
    } finally {
      if (!entry.isInPlace) await this.#sweep(entry).catch(() => undefined)
    }
  }

  /** Finishes or removes what ended processes left. True if a living one is still writing. */
  async recover(): Promise<boolean> {
    const { abandoned, inUse } = this.#journal.adopt()
    const recoverOne = async (entry: JournalEntry) => {
      if (entry.isInPlace) await writeLock.run(entry.target, () => this.#finish(entry))
      await this.#sweep(entry)
    }
    // One that fails, as on a drive that is not mounted, stays in the journal for the next start.
    await Promise.allSettled(abandoned.map(recoverOne))
    return inUse > 0
  }

  async #fillAndPlace<Result>(
    { target, ifExists, mustBeAtomic, fill, check }: StagedWrite<Result>,
    entry: JournalEntry,
    file: fs.FileHandle,
    existing: Stats | undefined,
  ): Promise<Result> {
    const staged = copiesOf(entry).fresh
    const mayRename = existing && (existing.nlink === 1 || mustBeAtomic)
    const hasOwner = mayRename && (await succeeds(file.chown(existing.uid, existing.gid)))
    const copyWith = async (cp: string[]) =>
      hasOwner && !mustBeAtomic && (await succeeds(runCp([...cp, target, staged])))
    const isCopiedFirst = IS_MAC && (await copyWith(APPLE_CP))
    if (IS_MAC) await file.truncate()
    const result = await fill(file)
    // Starting cp takes about as long as the sync, so they share the time.
    const syncing = file.sync()
    const copying = IS_MAC ? isCopiedFirst : copyWith(GNU_CP)
    // If cp were still running after a failure, it would make the swept file again.
    await syncing.finally(() => copying)
    const isAlike = await copying
    // After the content, because writing clears the set-user-id bit.
    if (existing && (isAlike || mustBeAtomic)) await file.chmod(existing.mode)
    await writeLock.run(target, async () => {
      await check?.()
      if (ifExists === 'fail') return placeIfAbsent(staged, target)
      const now = statOf(target)
      const losesNothing = existing && isAlike && now?.nlink === 1 && !wasAltered(existing, now)
      if (!now || losesNothing || mustBeAtomic) return fs.rename(staged, target)
      return withFile(target, O_RDWR | O_NOFOLLOW, undefined, (opened) =>
        this.#writeInPlace(entry, opened, file, check),
      )
    })
    return result
  }

  async #writeInPlace(
    entry: JournalEntry,
    target: fs.FileHandle,
    fresh: fs.FileHandle,
    check?: () => Promise<void>,
  ) {
    // The old version serves to undo a failure, and to tell a cut write from somebody else's change.
    await withFile(copiesOf(entry).old, 'wx+', 0o600, async (old) => {
      await overwrite(old, target)
      await syncFolder(dirname(entry.target))
      await check?.()
      await this.#journal.mark(entry, true)
      try {
        await overwrite(target, fresh)
      } catch (error) {
        if (!(await succeeds(overwrite(target, old)))) throw partlyWritten(entry, error)
        await this.#journal.mark(entry, false)
        throw error
      }
      // The file is written, even if that cannot be recorded.
      await succeeds(this.#journal.mark(entry, false))
    })
  }

  async #finish(entry: JournalEntry): Promise<void> {
    const copies = copiesOf(entry)
    const verdict = await withFile(copies.fresh, O_RDONLY | O_NOFOLLOW, undefined, (fresh) =>
      withFile(copies.old, O_RDONLY | O_NOFOLLOW, undefined, async (old) => {
        const now = await fs.lstat(entry.target).catch(() => undefined)
        // In a shared folder, another user could have made files of these names since.
        const isOurs = [process.getuid?.(), now?.uid].includes((await fresh.stat()).uid)
        if (!now?.isFile() || !isOurs) return 'changed'
        return withFile(entry.target, O_RDWR | O_NOFOLLOW | O_NONBLOCK, undefined, async (file) => {
          const found = await judge(file, [old, fresh])
          if (found === 'mixed') await overwrite(file, fresh)
          return found
        })
      }),
    )
    // Their change stands. It may rest on a mix, so a whole version is left where they will see it.
    if (verdict === 'changed') await placeIfAbsent(copies.fresh, copies.unfinished)
    await this.#journal.mark(entry, false)
  }

  async #sweep(entry: JournalEntry): Promise<void> {
    const { fresh, old } = copiesOf(entry)
    await Promise.all([fresh, old].map((path) => fs.rm(path, { force: true })))
    this.#journal.remove(entry)
  }
}

/** This process's writes to one file take turns. */
export const writeLock = new FileLock()

function copiesOf({ id, target }: JournalEntry) {
  const beside = (name: string) => join(dirname(target), name)
  return {
    fresh: beside(`.gangway-${id}.tmp`),
    old: beside(`.gangway-${id}.old.tmp`),
    unfinished: beside(`${basename(target).slice(0, 60)}.gangway-unfinished-${id}`),
  }
}

async function runCp([program = '', ...args]: string[]): Promise<void> {
  await promisify(execFile)(program, args, { timeout: CP_DEADLINE_MS })
}

/** Whether a file's mode, owner or attributes were changed, and not its content. */
const wasAltered = (before: Stats, now: Stats) =>
  now.mtimeMs === before.mtimeMs && now.ctimeMs !== before.ctimeMs

/** Unlike a rename, a link fails if somebody has made the file since we looked. */
async function placeIfAbsent(staged: string, target: string): Promise<void> {
  try {
    await fs.link(staged, target)
  } catch (error) {
    // FAT and many mounted drives have no hard links.
    if (!['EPERM', 'ENOTSUP', 'ENOSYS'].includes(codeOf(error) ?? '')) throw error
    return fs.rename(staged, target)
  }
  await fs.unlink(staged)
}

function partlyWritten(entry: JournalEntry, cause: unknown): GangwayError {
  const { fresh, old } = copiesOf(entry)
  const problem = `${entry.target} is partly written, and could not be put back (${messageOf(cause)}).`
  const fix = `Its new content is in ${fresh}, and its old in ${old}. Copy one of them over it.`
  return new GangwayError('OUTCOME_UNKNOWN', problem, fix)
}

async function withFile<Result>(
  path: string,
  flags: string | number,
  mode: number | undefined,
  use: (file: fs.FileHandle) => Promise<Result>,
): Promise<Result> {
  const file = await fs.open(path, flags, mode)
  return use(file).finally(() => file.close())
}

const statOf = (path: string) => statSync(path, { throwIfNoEntry: false })

const succeeds = (work: Promise<unknown>) =>
  work.then(
    () => true,
    () => false,
  )
