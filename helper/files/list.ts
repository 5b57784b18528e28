import { lstat, opendir, readlink } from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, GangwayError } from '../../protocol/errors.js'
import type { FolderEntry } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import type { RequestContext } from '../machine.js'
import { typeOf } from './open-file.js'
import { ReadGuard } from './read-guard.js'

const MAX_ENTRIES = 200_000
const DEFAULT_LIMIT = 1000

interface Found {
  name: string
  /** Its whole path, a byte to a character, because a name need not be UTF-8. */
  bytes: string
  unreadable?: true
  skipped?: true
}

export async function list(request: InputOf<'list'>, { machine, signal }: RequestContext) {
  const { depth = 1, limit = DEFAULT_LIMIT, after = '', skip = [] } = request
  const path = machine.resolve(request.path)
  const guard = ReadGuard.of(request, machine)
  const root = guard?.checkFolder(path) ?? path
  const found: Found[] = []

  const walk = async (folder: Pick<Found, 'name' | 'bytes'>, levels: number): Promise<void> => {
    signal.throwIfAborted()
    const folders: Found[] = []
    const options = { bufferSize: 1024, encoding: 'latin1' } as const
    for await (const entry of await opendir(Buffer.from(folder.bytes, 'latin1'), options)) {
      const ownName = Buffer.from(entry.name, 'latin1').toString()
      const name = join(folder.name, ownName)
      const child: Found = { name, bytes: join(folder.bytes, entry.name) }
      if (found.push(child) > MAX_ENTRIES) {
        const problem = `${path} has more than ${MAX_ENTRIES} entries at this depth.`
        throw new GangwayError('TOO_LARGE', problem, 'Lower depth, or list a folder inside it.')
      }
      // A link is never entered, so a listing can neither loop nor leave allowRead.
      if (levels === 1 || !entry.isDirectory()) continue
      if (skip.includes(ownName)) child.skipped = true
      else if (guard?.holdsJobs(join(root, name))) child.unreadable = true
      else folders.push(child)
    }
    for (const child of folders) {
      await walk(child, levels - 1).catch((error: unknown) => {
        if (error instanceof GangwayError || signal.aborted) throw error
        child.unreadable = true
      })
    }
  }
  await walk({ name: '', bytes: Buffer.from(root).toString('latin1') }, depth)

  const rest = found.filter(({ name }) => name > after).sort((a, b) => (a.name < b.name ? -1 : 1))
  const page = rest.slice(0, limit)
  const described = await Promise.all(page.map(describe))
  const next = rest.length > page.length ? page.at(-1)?.name : undefined
  return { path, entries: described.flat(), total: found.length, next }
}

async function describe({ name, bytes, ...marks }: Found): Promise<FolderEntry[]> {
  const path = Buffer.from(bytes, 'latin1')
  try {
    const stats = await lstat(path)
    const target = stats.isSymbolicLink() ? await readlink(path).catch(() => undefined) : undefined
    const modifiedAt = stats.mtime.toISOString()
    return [{ name, type: typeOf(stats), size: stats.size, modifiedAt, target, ...marks }]
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return []
    // One dead mount, or a folder that gives only names, must not cost the whole listing.
    const modifiedAt = new Date(0).toISOString()
    return [{ name, type: 'other', size: 0, modifiedAt, unreadable: true }]
  }
}
