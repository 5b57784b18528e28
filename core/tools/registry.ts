import type { FastifyBaseLogger } from 'fastify'
import Type, { type TObject } from 'typebox'
import { covers, SCOPES, type Principal } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import { blankAsAbsent, Checker } from '../schema/checker.js'
import { isRecord, type JsonSchema } from '../schema/json-schema.js'
import { suggest } from '../schema/nearest.js'
import { returnsJob, type Tool } from './tool.js'

const ComputerName = Type.Optional(Type.String({ minLength: 1 }))

/** Plain JavaScript plugins get no help from the type checker, so a tool is checked as it arrives. */
const declaration = new Checker(
  Type.Object(
    {
      name: Type.String({
        pattern: '^[\\w.-]{1,64}$',
        description: 'Use letters, digits, _ and -.',
      }),
      title: Type.Optional(Type.String()),
      description: Type.String({ minLength: 1 }),
      effect: Type.Enum(SCOPES),
      input: Type.Object({ type: Type.Literal('object') }, { additionalProperties: true }),
      output: Type.Optional(
        Type.Object({ type: Type.Literal('object') }, { additionalProperties: true }),
      ),
    },
    { additionalProperties: true },
  ),
)

/** A configured plugin, or `core`. */
export interface PluginIdentity {
  name: string
  log: FastifyBaseLogger
}

export interface RegisteredTool {
  tool: Tool
  /** The name of the plugin that brought it, or `core`. */
  plugin: string
  log: FastifyBaseLogger
  input: Checker<TObject>
  /** Whether core adds `computer` to its results, as it does for a tool that acts. */
  namesComputer: boolean
  /** Whether a token that is limited to these plugins keeps it. */
  keptBy: (plugins: readonly string[]) => boolean
}

export class ToolRegistry {
  readonly #tools = new Map<string, RegisteredTool>()

  add(tool: Tool, { name: plugin, log }: PluginIdentity, keptBy?: RegisteredTool['keptBy']): void {
    checkDeclaration(tool)
    const other = this.#tools.get(tool.name)
    if (other) throw new Error(`its tool "${tool.name}" has the name of one from ${other.plugin}`)
    const properties = { ...tool.input.properties, computer: ComputerName }
    const input = new Checker<TObject>({ ...tool.input, properties })
    keptBy ??= (plugins) => plugins.includes(plugin)
    this.#tools.set(tool.name, {
      tool,
      plugin,
      log,
      input,
      keptBy,
      namesComputer: namesComputer(tool),
    })
  }

  all(): RegisteredTool[] {
    return [...this.#tools.values()]
  }

  /** Whether any tool of these plugins returns a `job`. */
  returnsJobs(plugins: readonly string[]): boolean {
    return this.all().some(({ tool, plugin }) => plugins.includes(plugin) && returnsJob(tool))
  }

  /** The tools that a caller may call, which are the only ones that it is told of. */
  permitted(principal: Principal): RegisteredTool[] {
    return this.all().filter((entry) => refusal(entry, principal) === undefined)
  }

  /** The names of the tools that another token could call, and this caller may not. */
  forbidden(principal: Principal): string[] {
    return this.all()
      .filter((entry) => !entry.tool.ownerOnly && refusal(entry, principal) !== undefined)
      .map(({ tool }) => tool.name)
  }

  mayCall(name: string, principal: Principal): boolean {
    const entry = this.#tools.get(name)
    return entry !== undefined && refusal(entry, principal) === undefined
  }

  /** What the audit log may keep of a call's arguments, whether or not the call is allowed. */
  auditedInput(name: string, given: unknown): unknown {
    const entry = this.#tools.get(name)
    if (!entry?.tool.audited) return given
    const checked = entry.input.check(given ?? {}, blankAsAbsent)
    try {
      if (checked.ok) return entry.tool.audited(checked.value)
    } catch (error) {
      entry.log.error({ err: error, tool: name }, 'a tool’s audited function failed')
    }
    return { keys: isRecord(given) ? Object.keys(given) : [] }
  }

  /** Finds a tool, or throws if it does not exist or the caller may not call it with these arguments. */
  authorise(name: string, principal: Principal, given?: unknown): RegisteredTool {
    const entry = this.#tools.get(name)
    if (!entry || (entry.tool.ownerOnly && !principal.owner)) {
      const names = this.permitted(principal).map(({ tool }) => tool.name)
      throw new GangwayError(
        'UNKNOWN_TOOL',
        `There is no tool "${name.slice(0, 100)}".`,
        suggest(name, names),
      )
    }
    const problem = refusal(entry, principal)
    if (problem !== undefined) throw new GangwayError('FORBIDDEN', problem, adviceFor(principal))
    const withheld = principal.loan?.withheld?.find((key) => isRecord(given) && key in given)
    if (withheld === undefined) return entry
    throw new GangwayError('FORBIDDEN', `You may not give ${withheld}.`, 'Leave it out.')
  }
}

/** A call's input with its defaults filled in. Throws if it does not fit the tool's schema. */
export function checkInput(
  { tool, input }: RegisteredTool,
  given: unknown,
): Record<string, unknown> {
  const checked = input.check(given ?? {}, blankAsAbsent)
  if (checked.ok) return checked.value
  const mistakes = checked.mistakes.map(
    ({ path, text }) => `${path.join('.') || 'The input'} ${text}`,
  )
  const fix = `Correct it and call ${tool.name} again.`
  throw new GangwayError('INVALID_ARGUMENTS', mistakes.join(' '), fix)
}

function namesComputer({
  effect,
  ownerOnly,
  output,
}: Omit<Tool, 'output'> & { output?: JsonSchema }) {
  return effect !== 'read' && !ownerOnly && output?.additionalProperties !== false
}

function refusal(
  { tool, keptBy }: RegisteredTool,
  { scope, plugins, owner, atTerminal, loan }: Principal,
): string | undefined {
  if (tool.ownerOnly && !owner) return 'Only the owner may call it.'
  if (tool.ownerOnly === 'terminal' && !atTerminal)
    return 'Only the owner may do this, and not on the board or in a command that was started through the gateway.'
  if (loan)
    return loan.tools.includes(tool.name) ? undefined : `${tool.name} is not among your tools.`
  if (!covers(scope, tool.effect)) {
    return `${tool.name} needs the ${tool.effect} scope, and this token has ${scope}.`
  }
  if (plugins && !keptBy(plugins)) return `This token has only the tools of ${plugins.join(', ')}.`
  return undefined
}

function adviceFor({ loan, owner }: Principal): string {
  if (loan) return 'Do not look for a way round.'
  return owner ? 'Run it in a terminal of your own.' : 'Ask the owner for a token that allows it.'
}

function checkDeclaration(tool: unknown): void {
  const checked = declaration.check(tool)
  const mistakes = checked.ok
    ? []
    : checked.mistakes.map(({ path, text }) => `${path.join('.')} ${text}`)
  const { name, run } = isRecord(tool) ? tool : { name: undefined, run: undefined }
  if (typeof run !== 'function') mistakes.push('run must be a function.')
  if (mistakes.length > 0) throw new Error(`in its tool "${String(name)}", ${mistakes.join(' ')}`)
}
