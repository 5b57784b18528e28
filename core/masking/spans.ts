export const MASK = '[secret]'

/** The characters of a text from `start` up to, but not including, `end`. */
export interface Span {
  start: number
  end: number
}

/**
 * A global regular expression, which must take linear time. Its last group is the secret, and ends
 * the match. With no group, the whole match is.
 */
export interface Rule {
  pattern: RegExp
  /** Default: every match counts. */
  accepts?: (secret: string) => boolean
}

export function findByRules(text: string, rules: readonly Rule[]): Span[] {
  const spans: Span[] = []
  for (const { pattern, accepts } of rules) {
    for (const match of text.matchAll(pattern)) {
      const secret = match.at(-1) ?? ''
      const end = match.index + match[0].length
      if (accepts?.(secret) ?? true) spans.push({ start: end - secret.length, end })
    }
  }
  return spans
}

/** The matches of a global `pattern` in one span of a text. */
export function findWithin(text: string, within: Span, pattern: RegExp): Span[] {
  const found = findByRules(text.slice(within.start, within.end), [{ pattern }])
  return found.map(({ start, end }) => ({ start: within.start + start, end: within.start + end }))
}

/** Spans that touch or overlap become one mask. */
export function hide(text: string, spans: readonly Span[]): string {
  let masked = ''
  let reached = -1
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    if (start > reached) masked += text.slice(Math.max(reached, 0), start) + MASK
    reached = Math.max(reached, end)
  }
  return masked + text.slice(Math.max(reached, 0))
}
