// The sessions of an agent that holds their files open.
import { stat } from 'node:fs/promises'
import type { ProcessSigns } from '../define.js'
import { readPart } from './files.js'

const HEAD_BYTES = 1024
/** A sub-agent's first file may be opened a moment before the one which shows that it is a sub-agent. */
const TOO_NEW_MS = 500

export interface Held {
  id: string
  path: string
}

export function heldSessions(paths: readonly string[], openFile: string): Held[] {
  const pattern = new RegExp(openFile, 'u')
  return paths.flatMap((path) => {
    const id = pattern.exec(path)?.[1]
    return id === undefined ? [] : { id, path }
  })
}

/** The one of several sessions that it shows, if there is no doubt about that. */
export async function shownSession(
  held: readonly Held[],
  { keepsLeftOpen, subAgent }: ProcessSigns,
): Promise<string | undefined> {
  const subAgents = new Set<string>()
  if (subAgent !== undefined) {
    const pattern = new RegExp(subAgent, 'u')
    for (const { id, path } of held)
      if (pattern.test(await readPart(path, HEAD_BYTES))) subAgents.add(id)
  }
  const own = held.filter(({ id }) => !subAgents.has(id))
  if (!keepsLeftOpen) return onlyOne(own.map(({ id }) => id))

  const files: { id: string; madeAt: number; writtenAt: number }[] = []
  for (const { id, path } of own) {
    const { birthtimeMs = 0, mtimeMs = 0 } = (await stat(path).catch(() => undefined)) ?? {}
    files.push({ id, madeAt: birthtimeMs || mtimeMs, writtenAt: mtimeMs })
  }
  const settled = files.filter(({ madeAt }) => Math.abs(Date.now() - madeAt) > TOO_NEW_MS)
  const known = files.filter(({ id }) => settled.some((each) => each.id === id))
  const lastBy = (time: 'madeAt' | 'writtenAt') => {
    const latest = Math.max(...known.map((file) => file[time]))
    return known.filter((file) => file[time] === latest).map(({ id }) => id)
  }
  // If it has since written to another, it may have gone back to that one.
  return onlyOne([...lastBy('madeAt'), ...lastBy('writtenAt')])
}

export function onlyOne(ids: readonly string[]): string | undefined {
  return new Set(ids).size === 1 ? ids[0] : undefined
}
