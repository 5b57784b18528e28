// A long text is cut on the computer, and may be cut again here. How much is missing travels beside it as
// a number. The mark that a reader sees is written last, and nothing reads it back.
import { randomUUID } from 'node:crypto'
import { markCut, startOf, type LogRecord, type Mask } from 'gangway-mcp/plugin'
import { isObject } from './fields.js'

const SUMMARY_CHARS = 300
/** Masked past the end of what is shown, so that a key which starts before it is whole. */
export const OVERHANG_CHARS = 2000
/** No agent can write this, since it never leaves the process. */
const TAG = randomUUID()

/** A text, or its start. */
export interface Cuttable {
  text: string
  cut?: boolean
  /** How many characters follow. A cut text with no count ends in a mark of its own. */
  omitted?: number
}

export function cutDown<Whole extends Cuttable>(whole: Whole, limit: number): Whole & Cuttable {
  const { text, cut, omitted } = whole
  if (text.length <= limit) return whole
  const kept = startOf(text, limit)
  if (cut && omitted === undefined) return { ...whole, text: `${kept}…` }
  return { ...whole, text: kept, cut: true, omitted: (omitted ?? 0) + text.length - kept.length }
}

/** The text as a reader sees it. */
export function withMark({ text, omitted }: Cuttable): string {
  return omitted ? markCut(text, omitted) : text
}

/** On one line, with a count of what was cut. */
export function oneLine(whole: string | Cuttable, limit = SUMMARY_CHARS): string {
  return withMark(cutDown(unfolded(whole), limit))
}

/** On one line, for lists, where a count of what was cut is not worth its room. */
export function excerpt(whole: string | Cuttable, limit = SUMMARY_CHARS): string {
  const { text, omitted } = cutDown(unfolded(whole), limit)
  return omitted ? `${text.trimEnd()}…` : text
}

/** The masker knows a secret that was cut short by the ellipsis after it, so it is lent one. */
export function masked<Whole extends Cuttable>(whole: Whole, mask: Mask): Whole {
  const { text, omitted } = whole
  return { ...whole, text: omitted ? mask(`${text}…`).replace(/…$/, '') : mask(text) }
}

/** Masks all that will be left of a text once it is cut to `limit`, without the cost of the rest. */
export function maskStart(text: string, limit: number, mask: Mask): Cuttable {
  return masked(cutDown({ text }, limit + OVERHANG_CHARS), mask)
}

/** An excerpt that may go into a notice. */
export function maskedExcerpt(text: string, limit: number, mask: Mask): string {
  return excerpt(maskStart(text, limit, mask), limit)
}

/**
 * A record's value, for a decoder that will trim, wrap and join its strings as it likes. Each string that
 * was cut ends in a tag with its count, which goes wherever the string does, until `untag` takes it out.
 */
export function tagCuts({ value, cuts = [] }: LogRecord): unknown {
  const tag = (
    inner: unknown,
    [key, ...rest]: string[],
    ending: (text: string) => string,
  ): unknown => {
    if (key === undefined) return ending(String(inner))
    if (Array.isArray(inner)) return inner.with(Number(key), tag(inner[Number(key)], rest, ending))
    return isObject(inner) ? { ...inner, [key]: tag(inner[key], rest, ending) } : inner
  }
  return cuts.reduce(
    (tagged, { path, kept, omitted }) =>
      tag(tagged, path, (text) => `${text.slice(0, kept)}${TAG}${omitted};`),
    value,
  )
}

/** What was decoded from `tagCuts`, as far as its first gap. All after that counts as omitted. */
export function untag(tagged: string): Cuttable {
  const [text = '', ...rest] = tagged.split(TAG)
  if (rest.length === 0) return { text }
  const lengths = rest.map((part) => {
    const [count = ''] = part.split(';', 1)
    return (Number(count) || 0) + part.slice(count.length + 1).length
  })
  return { text, cut: true, omitted: lengths.reduce((sum, length) => sum + length) }
}

function unfolded(whole: string | Cuttable): Cuttable {
  const { text, ...rest }: Cuttable = typeof whole === 'string' ? { text: whole } : whole
  return { ...rest, text: text.replace(/\s+/g, ' ').trim() }
}
