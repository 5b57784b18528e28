import type { InputOf } from '../../protocol/operations.js'
import type { RequestContext } from '../machine.js'
import { OpenFile } from './open-file.js'
import { ReadGuard } from './read-guard.js'

const DEFAULT_BYTES = 1024 * 1024
const MAX_BYTES = 16 * 1024 * 1024
const LARGEST_PAGE = 64 * 1024

export async function read(request: InputOf<'read'>, { machine }: RequestContext) {
  const path = machine.resolve(request.path)
  const maxBytes = Math.min(request.maxBytes ?? DEFAULT_BYTES, MAX_BYTES)
  const guard = ReadGuard.of(request, machine)
  return OpenFile.with(path, { ...request, guard }, (file) => {
    // A file in /proc says that it is empty, and one in /sys that it fills a page: only reading tells.
    const mayMisstate = file.stats.blocks === 0 && file.stats.size <= LARGEST_PAGE
    const size = mayMisstate ? file.read(0, MAX_BYTES).length : file.stats.size
    const asked = request.offset ?? 0
    const offset = asked < 0 ? Math.max(0, size + asked) : asked
    const base64 = file.read(offset, maxBytes).toString('base64')
    return { path, size, modifiedAt: file.stats.mtime.toISOString(), offset, base64 }
  })
}
