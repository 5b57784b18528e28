import { InvalidArgumentError } from 'commander'
import { fromNow, parseAge } from '../times.js'

/** A lifetime, as the time at which it ends. */
export function parseExpiry(text: string): string {
  const ms = parseAge(text)
  if (ms) return fromNow(ms)
  throw new InvalidArgumentError('Write a number and s, m, h, d or w, as in 30d.')
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Write a whole number, 1 or more.')
}

/** The flag may also be given more than once. */
export function parseList(text: string, earlier: string[] = []): string[] {
  const names = text
    .split(',')
    .map((name) => name.trim())
    .filter(Boolean)
  if (names.length === 0) throw new InvalidArgumentError('Name at least one.')
  return [...earlier, ...names]
}
