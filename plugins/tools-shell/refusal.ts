/** What a program on the computer throws to fail the call. It reaches the caller as a `GangwayError`. */
export class Refusal extends Error {
  readonly code: string
  readonly problem: string
  readonly fix: string

  constructor({ code, problem, fix }: { code: string; problem: string; fix: string }) {
    super(`${problem} ${fix}`)
    this.code = code
    this.problem = problem
    this.fix = fix
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && 'code' in error && error.code === code
}
