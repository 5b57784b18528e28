// `gangway-mcp/program`: typed programs, as a thin layer on `Computer.run`. It imports nothing of the
// gateway, so a program can bundle it. Inputs, results and events cross the link as JSON.
import type { ProgramContext, RunOptions } from './commands.js'
import { GangwayError } from './errors.js'

export type { ProcessDetails, ProcessInfo, ProgramContext, RunOptions } from './commands.js'
export { codeOf, GangwayError, messageOf } from './errors.js'
export { escapeGlob } from './files.js'
export { withShortPath } from './short-path.js'
export { shellJoin } from './shell-words.js'
export { fitText, jsonSize } from './text.js'

/** Each takes one input. One that emits events names their type, as `ProgramContext<Event>`. */
type Operations = Record<string, (input: never, context: ProgramContext) => unknown>

/** What `defineProgram` makes. The client reads its types from this. */
export interface TypedProgram<Declared, Settings> {
  (
    request: { operation: keyof Declared & string; input: never; settings: Settings },
    context: ProgramContext,
  ): unknown
}

/**
 * Makes a program's `run` export from its operations. If they all need the same settings, give a
 * function that makes them: it gets the client's settings at each call.
 * They share the helper's process, so they must not block, exit or print.
 */
export function defineProgram<Declared extends Operations, Settings = undefined>(
  declared: Declared | ((settings: Settings, context: ProgramContext) => Declared),
): TypedProgram<Declared, Settings> {
  return ({ operation, input, settings }, context) => {
    const operations = typeof declared === 'function' ? declared(settings, context) : declared
    const perform = Object.hasOwn(operations, operation) ? operations[operation] : undefined
    if (perform) return perform(input, context)
    throw new GangwayError(
      'FAILED',
      `The program has no operation named ${operation}. It has ${Object.keys(operations).join(', ')}.`,
      'If it was added since, bundle the program again and restart the gateway.',
    )
  }
}

type Parts<Run> =
  Run extends TypedProgram<infer Declared extends Operations, infer Settings>
    ? { operations: Declared; settings: Settings }
    : never
type Name<Run> = keyof Parts<Run>['operations'] & string
type Operation<Run, Named extends Name<Run>> = Parts<Run>['operations'][Named]
type EventOf<Context> = Context extends ProgramContext<infer Event> ? Event : never

/** As much of a `Computer` as a client needs. */
interface Runner {
  run<Result>(program: URL, input: unknown, options?: RunOptions): Promise<Result>
}

/**
 * The gateway's end. Import the program's `run` as a type only, so that its code stays out of the gateway:
 * `new ProgramClient<typeof run>(new URL('notes.program.cjs', import.meta.url))`.
 */
export class ProgramClient<Run> {
  readonly #bundle: URL
  readonly #settings: unknown

  constructor(
    bundle: URL,
    ...[settings]: undefined extends Parts<Run>['settings'] ? [] : [Parts<Run>['settings']]
  ) {
    this.#bundle = bundle
    this.#settings = settings
  }

  call<Named extends Name<Run>>(
    computer: Runner,
    operation: Named,
    input: Parameters<Operation<Run, Named>>[0],
    options?: RunOptions<EventOf<Parameters<Operation<Run, Named>>[1]>>,
  ): Promise<Awaited<ReturnType<Operation<Run, Named>>>> {
    return computer.run(this.#bundle, { operation, input, settings: this.#settings }, options)
  }
}
