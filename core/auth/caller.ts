export const SCOPES = ['read', 'message', 'control'] as const

/** What a token may do, or what a tool does. Each includes those before it. */
export type Scope = (typeof SCOPES)[number]

/** Who made a call. */
export interface Caller {
  /** The verified id of the token or grant, such as `gw_536d5ac7`. It outlasts token refreshes. */
  readonly id: string
  /** The token's name, or the address that signed in. */
  readonly account: string
  /** What the client calls itself, on one line. Nothing verifies it. */
  readonly client: string | undefined
  readonly scope: Scope
  /** It is the command line or a signed-in board, and so a person. No token ever is. */
  readonly owner: boolean
}

/** A caller, with the limits that core enforces before any handler runs. */
export interface Principal extends Caller {
  /** The grant was made by signing in, so `client` is the name that the owner approved. */
  readonly signedIn?: boolean
  /** It is the command line, and not under a command that the gateway started. */
  readonly atTerminal?: boolean
  /** It came through a relay. */
  readonly remote?: boolean
  /** Undefined means all of them. */
  readonly plugins?: readonly string[]
  readonly computers?: readonly string[]
  readonly loan?: Loan
  /** Other callers for whom the same call is made. */
  readonly alsoFor?: readonly Caller[]
}

/** Tools that a plugin lends to a model which acts for a caller. They take the place of the caller's own. */
export interface Loan {
  /** Whatever the caller's scope and plugins. Never an owner tool. */
  readonly tools: readonly string[]
  /** The only computer that they reach, if the caller may use it. */
  readonly computer: string
  /** Arguments that are neither listed nor taken. */
  readonly withheld?: readonly string[]
}

/** Whoever can open the socket in the data folder could also read its keys. */
export const OWNER: Principal = {
  id: 'owner',
  account: 'owner',
  client: 'cli',
  scope: 'control',
  owner: true,
}

export function covers(scope: Scope, effect: Scope): boolean {
  return SCOPES.indexOf(scope) >= SCOPES.indexOf(effect)
}

/** The first caller, with the lent tools, and with no more sight or reach than any of the others. */
export function borrower(first: Principal, others: readonly Principal[], loan: Loan): Principal {
  const all = [first, ...others]
  const weakest = all.reduce((least, each) => (covers(each.scope, least.scope) ? least : each))
  const mayUse = all.every(({ computers }) => computers?.includes(loan.computer) ?? true)
  const computers = mayUse ? [loan.computer] : []
  return { ...first, owner: false, scope: weakest.scope, computers, loan, alsoFor: others }
}

/** A scope and all that it includes. */
export function scopesWithin(scope: Scope): Scope[] {
  return SCOPES.filter((each) => covers(scope, each))
}

/** A name from a stranger, made safe to show on one line. */
export function printableName(name: string): string {
  return name
    .slice(0, 80)
    .replace(/[\p{C}\s]+/gu, ' ')
    .trim()
}
