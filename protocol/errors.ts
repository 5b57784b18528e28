const BRAND = Symbol.for('gangway.error')

/**
 * A failure that the caller may see, as `CODE: what happened. What to do.`
 * Any other error is reported as `INTERNAL`, and its message goes only to the gateway's log.
 */
export class GangwayError extends Error {
  constructor(
    readonly code: string,
    readonly problem: string,
    readonly fix: string,
  ) {
    super(`${problem} ${fix}`.trim())
    Object.defineProperty(this, BRAND, { value: true })
  }

  // A plugin may bring its own copy of this package, and its errors must still be recognised.
  // Subclasses inherit this method, and for them it is the ordinary test.
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== GangwayError) return Function.prototype[Symbol.hasInstance].call(this, value)
    return typeof value === 'object' && value !== null && BRAND in value
  }

  override toString(): string {
    return `${this.code}: ${this.message}`
  }
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** The `code` of whatever was thrown, such as `ENOENT` or `NOT_FOUND`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined
}

export function cancelled(): GangwayError {
  return new GangwayError(
    'CANCELLED',
    'The call was cancelled.',
    'Call again if it is still wanted.',
  )
}
