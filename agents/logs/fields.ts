// Agents' logs are undocumented and change, so they are read a field at a time: one that is missing
// or of a new type costs only itself, where a schema would refuse the whole record.

/** The last moment whose ISO form has a four-digit year, and so sorts as text. */
const LATEST_TIME_MS = Date.UTC(10_000, 0) - 1
const ENDS_IN_QUESTION = /[?？؟](?:[\s*_`"'”’)\]\p{Extended_Pictographic}]|\uFE0F){0,20}$/u

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function fieldAt(value: unknown, ...path: string[]): unknown {
  return path.reduce(
    (inner, key) => (isObject(inner) && Object.hasOwn(inner, key) ? inner[key] : undefined),
    value,
  )
}

/** Undefined unless the field is text, and not empty. */
export function textAt(value: unknown, ...path: string[]): string | undefined {
  const field = fieldAt(value, ...path)
  return typeof field === 'string' && field !== '' ? field : undefined
}

export function listAt(value: unknown, ...path: string[]): unknown[] {
  const field = fieldAt(value, ...path)
  return Array.isArray(field) ? field : []
}

export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '')
  } catch {
    return undefined
  }
}

/** Text as it is, and anything else as JSON. */
export function show(value: unknown): string {
  if (value === undefined) return ''
  return typeof value === 'string' ? value : JSON.stringify(value)
}

/** Reads a date, or milliseconds since 1970 as a number or as text. */
export function toTime(value: unknown): string | undefined {
  if (typeof value !== 'string' && typeof value !== 'number') return undefined
  const ms = new Date(/^\d+$/.test(String(value)) ? Number(value) : value).getTime()
  return ms > 0 && ms <= LATEST_TIME_MS ? new Date(ms).toISOString() : undefined
}

/** Closing quotes, emphasis and emoji may follow the question mark. */
export function endsInQuestion(text: string): boolean {
  return ENDS_IN_QUESTION.test(text)
}
