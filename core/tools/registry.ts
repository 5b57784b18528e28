import type { FastifyBaseLogger } from 'fastify'
import Type, { type TObject } from 'typebox'
import { covers, SCOPES, type Principal } from '../auth/caller.js'
import { GangwayError } from '../protocol/errors.js'
import { Checker } from '../schema/checker.js'
import { isRecord } from '../schema/json-schema.js'
import { suggest } from '../schema/nearest.js'
import { returnsJob, type Tool } from './tool.js'

const ComputerName = Type.Optional(Type.String({ description: 'A name from status.' }))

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
    this.#tools.set(tool.name, { tool, plugin, log, input, keptBy })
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

  /** Finds a tool, or throws if it does not exist or the caller may not call it. */
  authorise(name: string, principal: Principal): RegisteredTool {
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
    if (problem === undefined) return entry
    throw new GangwayError('FORBIDDEN', problem, 'Ask the owner for a token that allows it.')
  }
}

function refusal(
  { tool, keptBy }: RegisteredTool,
  { scope, plugins, owner }: Principal,
): string | undefined {
  if (tool.ownerOnly && !owner) return 'Only the owner may call it.'
  if (!covers(scope, tool.effect)) {
    return `${tool.name} needs the ${tool.effect} scope, and this token has ${scope}.`
  }
  if (plugins && !keptBy(plugins)) return `This token has only the tools of ${plugins.join(', ')}.`
  return undefined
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
