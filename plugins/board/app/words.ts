// How results are put into words.
import type { Agent, Kind, Overview } from './tools.js'

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const

export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ['s', 1000]
  return `${Math.floor(ms / size)} ${unit}`
}

export function age(time: string, now: number): string {
  const ms = now - Date.parse(time)
  return ms < 60_000 ? 'just now' : `${duration(ms)} ago`
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`
}

export function needCount({ needs, leftOut }: Overview): number {
  return needs.length + (leftOut?.needs ?? 0)
}

/** An agent whose log is not known has only its program to go by. */
export function kindOf(
  { source, program }: Agent,
  kinds: Kind[],
): Pick<Kind, 'title' | 'hasDesktop'> {
  const kind =
    kinds.find(({ name }) => name === source) ?? kinds.find((each) => each.program === program)
  return kind ?? { title: program ?? source, hasDesktop: false }
}

/** `timed_out` and `COMPUTER_OFFLINE` as "Timed out" and "Computer offline". */
export function sentenceCase(code: string): string {
  if (code === 'ok') return 'OK'
  return code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replaceAll('_', ' ')
}

const INVISIBLE = /(?![\n\t])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu
/** The mark that asks for a symbol to be drawn as an emoji. */
const EMOJI_STYLE = /(?<=\p{Extended_Pictographic})\ufe0f/gu

/** Spells out the characters that could hide or reorder text, for what the owner must judge. */
export function revealed(text: string): string {
  return text
    .replace(EMOJI_STYLE, '')
    .replace(INVISIBLE, (character) => `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`)
}
