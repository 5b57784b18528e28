const BRAND = Symbol.for('gangway.error')

/** What to do about a failure. The parts of a list are said in order. */
export type Advice = string | ToolAdvice | Advice[]

interface ToolAdvice {
  tools: string[]
  text: string
  otherwise: string
}

/** Advice to use some tools. A caller that lacks one of them is told `otherwise` in its place. */
export function toolAdvice(tools: string | string[], text: string, otherwise = ''): Advice {
  return { tools: [tools].flat(), text, otherwise }
}

/** The words for a caller that lacks the `forbidden` tools. */
export function adviceText(advice: Advice, forbidden: string[] = []): string {
  if (typeof advice === 'string') return advice
  if (!Array.isArray(advice))
    return advice.tools.some((tool) => forbidden.includes(tool)) ? advice.otherwise : advice.text
  const parts = advice.map((part) => adviceText(part, forbidden))
  return parts.filter(Boolean).join(' ')
}

export const RETRY_OR_STATUS = toolAdvice('status', 'Try again, or call status.', 'Try again.')

/**
 * A failure that the caller may see, as `CODE: what happened. What to do.`
 * Any other error is reported as `INTERNAL`, and its message goes only to the gateway's log.
 */
export class GangwayError extends Error {
  /** The advice for one who has every tool. */
  readonly fix: string
  /** Missing from the errors of a plugin that brings an older copy of this package. */
  readonly advice?: Advice

  constructor(
    readonly code: string,
    readonly problem: string,
    advice: Advice = '',
  ) {
    const fix = adviceText(advice)
    super(`${problem} ${fix}`.trim())
    this.fix = fix
    this.advice = advice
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

export interface ErrorData {
  code: string
  problem: string
  fix: Advice
}

/** All that it takes to make the error again, as on the other end of a link. */
export function dataOf({ code, problem, fix, advice = fix }: GangwayError): ErrorData {
  return { code, problem, fix: advice }
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** Whatever was thrown, as an error for the owner. A token must not see the message of an unexpected one. */
export function asGangwayError(error: unknown, advice?: Advice): GangwayError {
  if (error instanceof GangwayError) return error
  const message = messageOf(error)
  return new GangwayError('INTERNAL', advice ? `${message}.` : message, advice)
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
