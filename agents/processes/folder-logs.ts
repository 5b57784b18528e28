// The session of an agent that holds nothing open. All there is to go by is which logs of its working
// folder have been used since it started, and who else was there to use them.
import { stat } from 'node:fs/promises'
import { dirname } from 'node:path'
import type { FolderLogs } from '../define.js'
import { filesIn, readPart, type Machine } from './files.js'

const HEAD_BYTES = 4096
const TAIL_BYTES = 16 * 1024
/** Between two looks this close together, no other run can have started, used a log and ended. */
const UNBROKEN_MS = 2500
/** So a claim must be updated this often. */
export const CLAIM_MS = 2000

export interface UsedLog {
  id: string
  madeAt: number
  usedAt: number
}

/** The logs of a working folder that have been used since some time, the last used first. */
export async function logsUsedSince(
  since: number,
  { home, folder }: { home: string; folder: string },
  format: FolderLogs,
  machine: Machine,
): Promise<UsedLog[]> {
  const logs: UsedLog[] = []
  for (const marker of await filesIn(home, format.marker, machine)) {
    if ((await readPart(marker, HEAD_BYTES)).trim() !== folder) continue
    for (const path of await filesIn(dirname(marker), format.logs, machine)) {
      const file = await stat(path).catch(() => undefined)
      if (!file || file.mtimeMs < since) continue
      const id = new RegExp(format.id, 'u').exec(await readPart(path, HEAD_BYTES))?.[1]
      const usedAt = lastUse(await readPart(path, -TAIL_BYTES), file.mtimeMs, format)
      if (id !== undefined && usedAt >= since) logs.push({ id, madeAt: file.birthtimeMs, usedAt })
    }
    break
  }
  return logs.sort((a, b) => b.usedAt - a.usedAt)
}

function lastUse(tail: string, writtenAt: number, { usedAt, resumed }: FolderLogs): number {
  if (resumed !== undefined && new RegExp(resumed, 'u').test(tail)) return writtenAt
  return Date.parse([...tail.matchAll(new RegExp(usedAt, 'gu'))].at(-1)?.[1] ?? '')
}

/** Which log is one run's own, from look to look. */
export class Claim {
  /** By session, until when another run had it. */
  readonly #taken = new Map<string, number>()
  #rivals: readonly Claim[] = []
  #lookedAt = -Infinity

  /** `id` is the last session that was known to be its own. */
  constructor(
    readonly since: number,
    public id: string | undefined,
  ) {}

  /** `rivals` are the other runs in its folder. Undefined unless there is no doubt. */
  update(logs: readonly UsedLog[], rivals: readonly Claim[], now: number): string | undefined {
    const wasAlone = this.#rivals.length === 0 && now - this.#lookedAt < UNBROKEN_MS
    const lookedAt = this.#lookedAt
    // One that has ended may have written up to this look.
    for (const { id } of [...this.#rivals, ...rivals])
      if (id && id !== this.id) this.#taken.set(id, now)
    this.#rivals = rivals
    this.#lookedAt = now

    const [last, ...earlier] = logs.filter(
      ({ id, usedAt }) => usedAt >= this.since && usedAt > (this.#taken.get(id) ?? 0),
    )
    if (!last || last.id === this.id) return this.id
    const isFirst = this.id === undefined && earlier.every(({ id }) => id === last.id)
    const isOwn =
      rivals.length === 0
        ? isFirst || (wasAlone && last.usedAt > lookedAt)
        : isFirst && last.madeAt >= this.since && rivals.every(({ id }) => id)
    if (!isOwn) return undefined
    this.id = last.id
    return this.id
  }
}
