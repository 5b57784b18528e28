// Which writes are under way, so that what a killed process left is found without searching the disk.
// An entry is a symbolic link that names the file being written, because a full disk could refuse a file's content.
import { createHash, randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { codeOf } from './errors.js'

export interface JournalOptions {
  folder: string
  /** Stays the same from one start to the next, and is used on one machine only. */
  owner: string
  /** A name for this process, and whether such a name is a living one's. By default it is the pid. */
  processes?: { self: string; isAlive: (name: string) => boolean }
}

export interface JournalEntry {
  id: string
  target: string
  /** From when two whole copies are on the disk until the target is whole again. */
  isInPlace: boolean
}

const ENTRY_NAME = /^([\da-f]{16})\+(staged|in-place)\+([^+]*)\+([^+]*)\+(.+)$/
/** Keeps a link from leading anywhere. The file that a link in Gangway's folder leads to counts as a secret. */
const LINK_PREFIX = 'writing:'
const BY_PID = { self: String(process.pid), isAlive: isPidInUse }

export class WriteJournal {
  readonly #folder: string
  readonly #processes
  readonly #host = digest(hostname())
  readonly #owner: string

  constructor({ folder, owner, processes = BY_PID }: JournalOptions) {
    this.#folder = folder
    this.#owner = digest(owner)
    this.#processes = processes
  }

  add(target: string): JournalEntry {
    const entry = { id: randomBytes(8).toString('hex'), target, isInPlace: false }
    try {
      fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
      fs.symlinkSync(LINK_PREFIX + target, this.#pathOf(entry))
    } catch {
      // With a home that is full or read-only, files elsewhere must still be written.
    }
    return entry
  }

  /** The mark is synced, so that it outlasts a loss of power. */
  async mark(entry: JournalEntry, isInPlace: boolean): Promise<void> {
    const wasRecorded = renameIfPresent(this.#pathOf(entry), this.#pathOf({ ...entry, isInPlace }))
    entry.isInPlace = isInPlace
    if (wasRecorded) await syncFolder(this.#folder)
  }

  remove(entry: JournalEntry): void {
    try {
      fs.unlinkSync(this.#pathOf(entry))
    } catch {
      // It was never recorded, or it stays for the next start, which finds nothing to do.
    }
  }

  /** Takes over the entries of processes that have ended, and counts those of other, living ones. */
  adopt(): { abandoned: JournalEntry[]; inUse: number } {
    const abandoned: JournalEntry[] = []
    let inUse = 0
    for (const name of fs.existsSync(this.#folder) ? fs.readdirSync(this.#folder) : []) {
      const [, id, state, host, owner, writer = ''] = ENTRY_NAME.exec(name) ?? []
      // Machines may share a home, and none can see another's processes. A host's name may also change.
      const isFromHere = host === this.#host || owner === this.#owner
      if (id === undefined || !isFromHere || writer === this.#processes.self) continue
      if (this.#processes.isAlive(writer)) {
        inUse++
        continue
      }
      const entry = { id, isInPlace: state === 'in-place' }
      const path = this.#pathOf(entry)
      // Of two processes that start together, only one can rename it.
      if (renameIfPresent(join(this.#folder, name), path))
        abandoned.push({ ...entry, target: fs.readlinkSync(path).slice(LINK_PREFIX.length) })
    }
    return { abandoned, inUse }
  }

  #pathOf({ id, isInPlace }: Omit<JournalEntry, 'target'>): string {
    const state = isInPlace ? 'in-place' : 'staged'
    return join(this.#folder, [id, state, this.#host, this.#owner, this.#processes.self].join('+'))
  }
}

export async function syncFolder(path: string): Promise<void> {
  try {
    const folder = await fs.promises.open(path)
    await folder.sync().finally(() => folder.close())
  } catch {
    // Some file systems cannot sync a folder.
  }
}

function renameIfPresent(from: string, to: string): boolean {
  try {
    fs.renameSync(from, to)
    return true
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'EROFS', 'EACCES'].includes(codeOf(error) ?? '')) return false
    throw error
  }
}

function isPidInUse(pid: string): boolean {
  try {
    return process.kill(Number(pid), 0)
  } catch (error) {
    return codeOf(error) === 'EPERM'
  }
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12)
}
