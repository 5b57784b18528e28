import { statSync, watch as watchFolder, type FSWatcher } from 'node:fs'
import { join } from 'node:path'
import { Loop } from '../../protocol/loop.js'
import type { InputOf } from '../../protocol/operations.js'
import type { RequestContext } from '../machine.js'
import { expandGlob } from './glob.js'

const GATHER_MS = 10
const RESCAN_MS = 1000

interface Watched {
  /** Changes if the folder is replaced or, where it could not be watched, if its entries change. */
  signature: string
  watcher: FSWatcher | undefined
}

/**
 * Reports changes in the folders that match some globs, until the request is cancelled. A folder
 * is reported itself when watching it begins, which may be when it first appears.
 */
export async function watch(
  { globs }: InputOf<'watch'>,
  { machine, signal, emit }: RequestContext,
) {
  const watched = new Map<string, Watched>()
  const changed = new Set<string>()
  const report = (path: string) => {
    if (changed.size === 0) setTimeout(flush, GATHER_MS)
    changed.add(path)
  }
  const flush = () => {
    if (!signal.aborted) void emit([...changed])
    changed.clear()
  }

  const follow = (folder: string) => {
    const stats = statSync(folder, { throwIfNoEntry: false })
    const known = watched.get(folder)
    if (!stats?.isDirectory() || signal.aborted) return
    const identity = `${stats.ino}:${stats.birthtimeMs}`
    const polled = `${identity}:${stats.mtimeMs}`
    if (known?.signature === (known?.watcher ? identity : polled)) return
    known?.watcher?.close()
    try {
      const watcher = watchFolder(folder, { signal }, (_, name) => report(join(folder, name ?? '')))
      watcher.on('error', () => watched.delete(folder))
      watched.set(folder, { signature: identity, watcher })
    } catch {
      // The system is out of watches, so this folder's time is polled instead.
      watched.set(folder, { signature: polled, watcher: undefined })
    }
    report(folder)
  }
  const rescan = async () => {
    const gone = new Set(watched.keys())
    for (const glob of globs) {
      for await (const folder of expandGlob(glob, machine)) {
        gone.delete(folder)
        follow(folder)
      }
    }
    for (const folder of gone) {
      watched.get(folder)?.watcher?.close()
      watched.delete(folder)
    }
  }

  // A glob that cannot be watched at all fails the request. Later failures back off.
  await rescan()
  await new Loop({ run: rescan, everyMs: RESCAN_MS }).start(signal)
}
