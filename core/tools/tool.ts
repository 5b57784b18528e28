import type { FastifyBaseLogger } from 'fastify'
import type { Static, TObject } from 'typebox'
import type { Caller, Scope } from '../auth/caller.js'
import type { Computer } from '../computer/computer.js'
import type { Mask } from '../masking/masker.js'
import type { JsonSchema } from '../schema/json-schema.js'

export interface Tool<
  Input extends TObject = TObject,
  Output extends TObject = TObject,
  Name extends string = string,
> {
  name: Name
  title: string
  /** A prompt: say when to use the tool and what comes back. Clients cut it at 2 kB. */
  description: string
  /** `read` only looks, `message` speaks to an agent, `control` does anything else. */
  effect: Scope
  /** Core adds `computer`, fills in defaults, and refuses unknown keys. */
  input: Input
  /**
   * Core reads two things in a result, both for the audit log: `computer`, if it names one, and a
   * job's `state`, if this schema has a `job`.
   */
  output: Output
  /**
   * Only the command line and the board can call it. `/mcp` neither lists nor runs it. With `terminal`,
   * neither can the board, or a command that the gateway started.
   */
  ownerOnly?: true | 'terminal'
  /** Whether this call of a tool that acts may run while the gateway is paused, as it only stops things. */
  whilePaused?(input: Static<Input>): boolean
  /** Whether the tool itself makes a repeat of this call harmless, so that core need not hold one back. */
  idempotent?(input: Static<Input>): boolean
  /** It looks at all of `context.computers`, so its `computer` is described as having no default. */
  allComputers?: true
  /** It shows what agents or terminals wrote. Below `control`, core masks its results, errors and progress. */
  masked?: boolean
  /** Published as its `_meta`. */
  meta?: object
  /** What the audit log keeps in place of the input. Of an invalid input, it then keeps only the keys. */
  audited?(input: Static<Input>): object
  /** How long the handler may take, if that can be more than 58 s. */
  deadlineMs?(input: Static<Input>): number
  /** Throw a `GangwayError` to fail. Keep the result under `MAX_RESULT_CHARS`, or core will cut it. */
  run(input: Static<Input>, context: ToolContext): Promise<Static<Output>> | Static<Output>
}

export interface ToolContext {
  /** The one that the call names, or else the caller's default. */
  computer: Computer
  /** The one that the call names, or else all that the caller may use. */
  computers: readonly Computer[]
  /**
   * Aborts when the client cancels or goes away. A handler that acts should then return what it knows:
   * if the client sends the call again, that is the answer that it gets.
   */
  signal: AbortSignal
  /** Tells a waiting client what is happening, in one short line. */
  progress: (message: string) => void
  /** Adds an image to the result. About 100 kB suits every client. */
  attachImage: (data: Buffer, mimeType: string) => void
  caller: Caller
  /** Hides secrets from a caller below `control`, and changes nothing for another. Use it before you cut, page or match. */
  mask: Mask
  /** Any computer that the caller may use. Throws for another. */
  computerNamed: (name: string) => Computer
  /** Whether the caller may call this tool. False if no plugin has it. */
  mayCall: (tool: string) => boolean
  /** Where the caller reaches the plugins' routes. Undefined through a relay that carries only `/mcp`. */
  origin: string | undefined
  /** Adds to the `details` of this call's audit entry. */
  audit: (details: object) => void
  /** The plugin's own logger. The caller never sees what goes to it. */
  log: FastifyBaseLogger
}

/** Whether a tool's output has a `job`. A plugin in plain JavaScript may leave `output` out. */
export function returnsJob({ output }: { output?: { properties?: object } }): boolean {
  return 'job' in (output?.properties ?? {})
}

/** Declares a tool, and infers the handler's types from its schemas. */
export function defineTool<Input extends TObject, Output extends TObject, Name extends string>(
  tool: Tool<Input, Output, Name>,
): Tool<Input, Output, Name> {
  return tool
}

/** Whether a call with no arguments would be refused for lack of one. */
export function requiresInput({ input }: Tool): boolean {
  const schema: JsonSchema = input
  return schema.required?.some((key) => schema.properties?.[key]?.default === undefined) ?? false
}
