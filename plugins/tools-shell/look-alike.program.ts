import { lstat, readdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { Program } from 'gangway-mcp/plugin'
import { fold } from './look-alikes.js'

export interface LookAlike {
  /** As much of the path as has a look-alike, and that look-alike. */
  given: string
  found: string
}

/** Follows a path, taking a look-alike for each name that is missing. Null if it took none. */
export const run: Program<{ path: string }, LookAlike | null> = async (input, context) => {
  let [given, found] = ['/', '/']
  for (const name of context.resolve(input.path).split('/')) {
    const isPresent = await lstat(join(found, name)).catch(() => false)
    const mayList = !isPresent && (await context.mayRead(found))
    const names = mayList ? await readdir(found).catch(() => []) : []
    const folded = fold(name)
    const taken = isPresent ? name : names.find((each) => fold(each) === folded)
    if (taken === undefined) break
    given = join(given, name)
    found = join(found, taken)
  }
  return given === found ? null : { given, found }
}
