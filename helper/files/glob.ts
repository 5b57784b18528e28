import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate as yieldToOthers } from 'node:timers/promises'
import { expand } from 'brace-expansion'
import picomatch from 'picomatch'
import { codeOf } from '../../protocol/errors.js'
import type { Machine } from '../machine.js'

const FOLDERS_BETWEEN_YIELDS = 200
const MAX_EXPANSIONS = 1000

/**
 * The paths that match a glob, in name order. A wildcard stands for part of one name, so the depth of
 * the search is that of the pattern. A folder that is missing has no matches; `onError` hears of one
 * that cannot be read.
 */
export async function* expandGlob(
  pattern: string,
  machine: Machine,
  onError?: (path: string, error: unknown) => void,
): AsyncGenerator<string> {
  const [, start = '', rest = ''] = /^(\/|~\/|~$|)(.*)$/s.exec(pattern) ?? []
  let paths = [machine.resolve(start)]
  for (const segment of rest.split('/').filter(Boolean)) {
    const literal = literalName(segment)
    if (literal !== undefined) {
      paths = paths.map((path) => join(path, literal))
      continue
    }
    const isMatch = picomatch(segment, { dot: true, flags: 's' })
    const matches: string[] = []
    for (const [index, folder] of paths.entries()) {
      if (index % FOLDERS_BETWEEN_YIELDS === FOLDERS_BETWEEN_YIELDS - 1) await yieldToOthers()
      try {
        for (const name of readdirSync(folder)) if (isMatch(name)) matches.push(join(folder, name))
      } catch (error) {
        if (codeOf(error) !== 'ENOENT' && codeOf(error) !== 'ENOTDIR') onError?.(folder, error)
      }
    }
    paths = matches
  }
  yield* paths.filter((path) => existsSync(path))
}

/** The globs that `{a,b}` stands for. If there are too many, the glob stays whole, so that none is lost. */
export function expandBraces(glob: string): string[] {
  // The library takes these escapes off, and the results are globs that still need them.
  const escapedTwice = glob.replace(/\\[\\{},.]/g, '\\\\$&')
  const globs = expand(escapedTwice, { max: MAX_EXPANSIONS + 1, maxLength: Infinity })
  return globs.length > MAX_EXPANSIONS ? [glob] : globs
}

/** The name that one segment of a glob stands for, or undefined if it has a wildcard. */
export function literalName(segment: string): string | undefined {
  const isWild = /[*?[{]|[!+@]\(/.test(segment.replace(/\\./gs, ' '))
  return isWild ? undefined : segment.replace(/\\(.)/gs, '$1')
}
