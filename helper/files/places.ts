import { dirname } from 'node:path'
import picomatch from 'picomatch'
import type { Machine } from '../machine.js'
import { platform } from '../platform/index.js'
import { expandBraces, literalName } from './glob.js'

interface Rule {
  /** The part of the glob before its first wildcard. */
  base: string
  matchesRest: (relativePath: string) => boolean
}

/** The paths that some globs match, and all that lies below them. */
export class Places {
  /** A deny list comes to hundreds of rules, and a path need meet only those whose base is above it. */
  readonly #byBase = new Map<string, Rule[]>()

  private constructor(private readonly rules: Rule[]) {
    for (const rule of rules) {
      const base = fold(rule.base)
      if (!this.#byBase.get(base)?.push(rule)) this.#byBase.set(base, [rule])
    }
  }

  static of(globs: string[], machine: Machine): Places {
    // Spelled out under home, each place has a base of its own, which can be followed if it is a link.
    const spelledOut = new Set(globs.flatMap((glob) => [glob, ...anchor(glob, '~')]))
    return new Places([...spelledOut].map((glob) => compile(glob, machine)))
  }

  has(path: string): boolean {
    const folded = fold(path)
    for (let base = folded; ; base = dirname(base)) {
      const rest = below(base, folded) ?? ''
      if (this.#byBase.get(base)?.some((rule) => rule.matchesRest(rest))) return true
      if (base === dirname(base)) return false
    }
  }

  /** Where those places really are that are themselves links, or lie below one. */
  moved(realPathOf: (path: string) => string): Places {
    const moved = this.rules.flatMap((rule) => {
      const base = realPathOf(rule.base)
      return base === rule.base ? [] : { ...rule, base }
    })
    return new Places(moved)
  }
}

export const isAnchored = (glob: string) => /^[~/]/.test(glob)

/** A glob without its braces. One that may match anywhere is tied to `folder`. */
export function anchor(glob: string, folder: string): string[] {
  return expandBraces(isAnchored(glob) ? glob : `${folder}/${glob.replace(/^(\*\*\/)+/, '')}`)
}

function compile(glob: string, machine: Machine): Rule {
  const trimmed = glob.replace(/(?<=.)\/+$/, '')
  const parts = isAnchored(glob) ? splitAtWildcard(trimmed) : { base: '/', glob: `**/${trimmed}` }
  const base = machine.resolve(parts.base)
  if (!parts.glob) return { base, matchesRest: () => true }
  const patterns = [parts.glob, `${parts.glob}/**`]
  // By default a wildcard stops at a newline, which a folder's name may hold.
  return { base, matchesRest: picomatch(patterns.map(fold), { dot: true, flags: 's' }) }
}

function splitAtWildcard(glob: string): { base: string; glob: string } {
  const segments = glob.split('/')
  const wild = segments.findIndex((segment) => literalName(segment) === undefined)
  const fixed = wild < 0 ? segments : segments.slice(0, wild)
  const base = `${fixed.map(literalName).join('/')}/`
  return { base, glob: segments.slice(fixed.length).join('/') }
}

/** Where a volume may ignore letter case and how accents are composed, a denial must too. */
export const fold = (path: string) => (platform.ignoresCase ? path.normalize().toLowerCase() : path)

/** The part of `path` below `folder`: '' for the folder itself, undefined if it lies elsewhere. */
export function below(folder: string, path: string): string | undefined {
  const prefix = folder.endsWith('/') ? folder : `${folder}/`
  if (path === folder) return ''
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined
}
