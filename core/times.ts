import { GangwayError } from '../protocol/errors.js'

const UNIT_MS: Record<string, number> = { s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 }
const LONGEST_AGE_MS = 36_500 * 864e5
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:[\d:.]+))? ?(Z|[+-]\d\d:?\d\d)?$/i
/** A later time has a longer year, and would not compare as text. */
const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z')

export const MINUTE_MS = 60_000
export const DAY_MS = 86_400_000

/** A time as the database keeps it. Two of them compare as text. */
export function fromNow(ms = 0): string {
  return new Date(Date.now() + ms).toISOString()
}

/** The milliseconds in an age such as `90s`, `30m`, `12h`, `7d` or `1w`. */
export function parseAge(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d+) ?([smhdw])$/.exec(text.trim()) ?? []
  const ms = Number(count) * (UNIT_MS[unit] ?? NaN)
  return ms <= LONGEST_AGE_MS ? ms : undefined
}

export interface TimeOptions {
  /** Where a time with no zone of its own is: a name such as Europe/Paris, or `local`. Default: UTC. */
  timeZone?: string
  /** A date alone means that day's last moment, and not its first. */
  endOfDay?: boolean
}

/** An age or an ISO 8601 time, as a time in UTC. Undefined for anything else, such as 31 February. */
export function parseTime(text: string, options: TimeOptions = {}): string | undefined {
  const age = parseAge(text)
  if (age !== undefined) return fromNow(-age)
  const [, date, time, zone] = ISO_TIME.exec(text.trim()) ?? []
  if (date === undefined || !isRealDate(date)) return undefined
  const shownMs = Date.parse(`${date}T${time ?? '00:00'}${zone?.toUpperCase() ?? 'Z'}`)
  if (Number.isNaN(shownMs)) return undefined
  const timeZone = zone === undefined ? options.timeZone : undefined
  const isDayEnd = time === undefined && options.endOfDay
  const ms = isDayEnd ? whenShown(shownMs + DAY_MS, timeZone) - 1 : whenShown(shownMs, timeZone)
  return new Date(Math.min(ms, LAST_MS)).toISOString()
}

/**
 * Both ends are included, so an `until` that is a date takes in that whole day. Errors put `prefix`
 * before the name of an end, as in `--since`.
 */
export function parsePeriod(
  given: { since?: string; until?: string; timeZone?: string },
  prefix = '',
) {
  const { timeZone } = given
  const read = (end: 'since' | 'until') => {
    const text = given[end]
    if (text === undefined) return undefined
    const time = parseTime(text, { timeZone, endOfDay: end === 'until' })
    if (time !== undefined) return time
    const fix = 'Write an age such as 12h, a date that exists, or a time such as 2026-12-01T09:00Z.'
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      `"${text}", given for ${prefix}${end}, is not a time.`,
      fix,
    )
  }
  const [since, until] = [read('since'), read('until')]
  if (since === undefined || until === undefined || since <= until) return { since, until }
  const problem = `${prefix}since is later than ${prefix}until, so nothing could match.`
  throw new GangwayError('INVALID_ARGUMENTS', problem, 'Swap them.')
}

/** A time to the second, as this machine's clock shows it, with its offset from UTC. */
export function localTime(time: string): string {
  const ms = Date.parse(time)
  const offsetMs = offsetsOf('local')(ms)
  const offset = new Date(Math.abs(offsetMs)).toISOString().slice(11, 16)
  const zone = offsetMs === 0 ? 'Z' : `${offsetMs < 0 ? '-' : '+'}${offset}`
  return new Date(ms + offsetMs).toISOString().replace(/\.\d+Z$/, zone)
}

/** `Date` would take 31 February for 3 March. */
function isRealDate(date: string): boolean {
  const ms = Date.parse(date)
  return !Number.isNaN(ms) && new Date(ms).toISOString().startsWith(date)
}

/**
 * When a zone's clocks show the time that `shownMs` is in UTC. As for `Date`, a time that they show twice
 * is the first, and one that they skip moves on by the length of the gap.
 */
function whenShown(shownMs: number, timeZone: string | undefined): number {
  if (timeZone === undefined) return shownMs
  const offsetAt = offsetsOf(timeZone)
  const [before, after] = [offsetAt(shownMs - DAY_MS), offsetAt(shownMs + DAY_MS)]
  const fitting = [before, after].find((offset) => offsetAt(shownMs - offset) === offset)
  return shownMs - (fitting ?? before)
}

/** Gives how far a zone is ahead of UTC at any time, in milliseconds. */
function offsetsOf(timeZone: string): (ms: number) => number {
  if (timeZone === 'local') return (ms) => -new Date(ms).getTimezoneOffset() * MINUTE_MS
  let format: Intl.DateTimeFormat
  try {
    format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' })
  } catch {
    const problem = `"${timeZone}" is not a time zone.`
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Name one such as Europe/Paris.')
  }
  return (ms) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(ms)) ?? []
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS
  }
}
