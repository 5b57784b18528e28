import type { Caller } from '../auth/caller.js'
import { isRecord, mapValues } from '../schema/json-schema.js'
import { findLabelled } from './labelled.js'
import { findShapes } from './shapes.js'
import { findWithin, hide, type Span } from './spans.js'
import { findWrapped } from './wrapped.js'

/** A shorter value would turn up by chance. */
const SHORTEST_SECRET = 8
const SHELL_WORD = /[^\s;&|<>]+/g

/** Gives a text, or a copy of plain data, with `[secret]` for each secret. A text keeps its number of lines. */
export type Mask = <Value>(value: Value) => Value

/** Hides secrets in what is shown or recorded. It takes linear time, and masking twice changes nothing. */
export class Masker {
  readonly #known: string[]

  /** `known` are hidden whatever they look like. */
  constructor(known: Iterable<string> = []) {
    this.#known = [...known]
      .flatMap((secret) => secret.split('\n'))
      .filter((line) => line.length >= SHORTEST_SECRET)
  }

  readonly mask: Mask = <Value>(value: Value) => this.#maskData(value) as Value

  /** A caller with `control` could read any secret with a command, so nothing is hidden from it. */
  maskFor({ scope }: Pick<Caller, 'scope'>): Mask {
    return scope === 'control' ? (value) => value : this.mask
  }

  /**
   * For text that was never on a screen, and may be a command. No line is taken for the rest of a key,
   * and no mask covers what parts a shell's words, so even a wrong guess cannot hide that something ran.
   */
  maskInput(text: string): string {
    return hide(
      text,
      this.#find(text).flatMap((span) => findWithin(text, span, SHELL_WORD)),
    )
  }

  #maskData(value: unknown): unknown {
    if (typeof value === 'string') return this.#maskText(value)
    if (Array.isArray(value)) return value.map((item) => this.#maskData(item))
    const isData = isRecord(value) && typeof value.toJSON !== 'function'
    return isData ? mapValues(value, (item) => this.#maskData(item)) : value
  }

  #maskText(text: string): string {
    const found = this.#find(text)
    return hide(text, [...found, ...findWrapped(text, found, (line) => this.#find(line))])
  }

  #find(text: string): Span[] {
    if (text.length < SHORTEST_SECRET) return []
    const known = this.#known.flatMap((secret) => findKnown(text, secret))
    return [...known, ...findShapes(text), ...findLabelled(text)]
  }
}

/** Each copy of `secret`, and each start of it that was cut off at an ellipsis. */
function findKnown(text: string, secret: string): Span[] {
  const spans: Span[] = []
  const opening = secret.slice(0, SHORTEST_SECRET)
  for (let start = text.indexOf(opening); start >= 0; start = text.indexOf(opening, start + 1)) {
    let length = opening.length
    while (length < secret.length && text[start + length] === secret[length]) length++
    const end = start + length
    if (length === secret.length || text[end] === '…') spans.push({ start, end })
  }
  return spans
}
