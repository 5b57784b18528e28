import { lstatSync, statSync } from 'node:fs'
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { GangwayError } from '../../protocol/errors.js'
import type { ScanEntry, ScanOptions } from '../../protocol/files.js'
import type { InputOf } from '../../protocol/operations.js'
import { dropPartialEnd } from '../../protocol/text.js'
import { explain } from '../failures.js'
import type { RequestContext } from '../machine.js'
import { expandGlob } from './glob.js'
import { OpenFile, typeOf } from './open-file.js'
import { ReadGuard, realPathOf } from './read-guard.js'
import { readRecords } from './tail.js'

const MAX_ENTRIES = 200_000
const ENTRIES_PER_EVENT = 100

/** Describes every match of some globs. Entries go out in batches, so none of them pile up here. */
export async function scan(request: InputOf<'scan'>, { machine, signal, emit }: RequestContext) {
  const guard = ReadGuard.of(request, machine)
  const isVisible = (path: string) => !request.policy?.allow || guard?.isAllowed(realPathOf(path))
  let batch: ScanEntry[] = []
  let count = 0
  const onError = (path: string, error: unknown) =>
    isVisible(path) && batch.push(unreadable(path, error))
  for (const glob of request.globs) {
    for await (const path of expandGlob(glob, machine, onError)) {
      if (++count > MAX_ENTRIES) {
        const problem = `More than ${MAX_ENTRIES} files match ${glob}.`
        throw new GangwayError('TOO_LARGE', problem, 'Remove old ones, or name a smaller folder.')
      }
      try {
        if (isVisible(path)) batch.push(await describe(path, request, guard))
      } catch (error) {
        if (explain(error).code !== 'NOT_FOUND') onError(path, error)
      }
      if (batch.length < ENTRIES_PER_EVENT) continue
      await emit(batch)
      batch = []
      await yieldToOthers()
      signal.throwIfAborted()
    }
  }
  await emit(batch)
}

async function describe(path: string, options: ScanOptions, guard?: ReadGuard): Promise<ScanEntry> {
  const { headBytes, tail, followLink = true } = options
  guard?.checkName(path)
  const stats = followLink ? statSync(path) : lstatSync(path)
  const modifiedAt = stats.mtime.toISOString()
  const entry = { path, type: typeOf(stats), size: stats.size, modifiedAt }
  if (entry.type !== 'file' || (headBytes === undefined && !tail)) return entry
  return OpenFile.with(path, { followLink }, async (file) => {
    await guard?.checkOpened(path, file)
    return {
      ...entry,
      head: headBytes === undefined ? undefined : decode(file.read(0, headBytes)),
      records: tail && (await readRecords(file, tail)).records,
    }
  })
}

const decode = (bytes: Buffer) => new TextDecoder().decode(dropPartialEnd(bytes))

function unreadable(path: string, error: unknown): ScanEntry {
  const modifiedAt = new Date(0).toISOString()
  return { path, type: 'other', size: 0, modifiedAt, error: explain(error, path).problem }
}
