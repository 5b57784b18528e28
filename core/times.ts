const UNIT_MS: Record<string, number> = { s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6048e5 }
const LONGEST_AGE_MS = 36_500 * 864e5
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:[\d:.]+))? ?(Z|[+-]\d\d:?\d\d)?$/i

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

/** An age or an ISO 8601 time, as a time in UTC. One with no zone is in UTC already. */
export function parseTime(text: string): string | undefined {
  const age = parseAge(text)
  if (age !== undefined) return fromNow(-age)
  const [, date, time = '00:00', zone = 'Z'] = ISO_TIME.exec(text.trim()) ?? []
  const ms = date ? Date.parse(`${date}T${time}${zone.toUpperCase()}`) : NaN
  return Number.isNaN(ms) ? undefined : new Date(ms).toISOString()
}
