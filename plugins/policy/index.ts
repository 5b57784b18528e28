import fp from 'fastify-plugin'
import {
  nearest,
  typable,
  type Check,
  type Gangway,
  type Hook,
  type Loaded,
} from 'gangway-mcp/plugin'
import { strictest, type Options } from './options.js'
import { Policy } from './policy.js'

export { options } from './options.js'

const REASONS_GIVEN = 3

export default fp<Options>(
  async ({ gangway }, options) => {
    gangway.onLoaded((loaded) => {
      checkNames(options, loaded, gangway)
      const policy = new Policy(options, (path, text) => gangway.mistake(path, text))
      gangway.addHook((call) => judgeCall(policy, call))
      const checks = waysRound(policy, loaded)
      gangway.addGatewayCheck(() => [...checks, ...unknownTokens(options, loaded)])
    })
  },
  { name: 'policy', fastify: '5.x' },
)

function judgeCall(policy: Policy, { tool, input, computers, caller }: Parameters<Hook>[0]) {
  const names = [caller.account, caller.id]
  // copy_file reaches a second computer.
  const reached =
    typeof input.toComputer === 'string' ? [...computers, input.toComputer] : computers
  const whole =
    strictest(reached.map((each) => policy.judgeTool(tool, { names, computer: each }))) ?? 'allow'
  const reasons = [{ verdict: whole, reason: `The rule for ${tool} is ${whole}.` }]
  // Unless a message names its computer, its agent may be on any of them.
  const findings = commandsIn(tool, input).flatMap(({ command, env }) =>
    computers.flatMap(
      (computer) => policy.judgeCommand(command, env, { names, computer }).findings,
    ),
  )
  for (const { text, verdict, why } of findings)
    reasons.push({ verdict, reason: `\`${text}\`: ${why}.` })
  const verdict = strictest(reasons.map((each) => each.verdict)) ?? whole
  const decisive = reasons.filter((each) => each.verdict === verdict).slice(0, REASONS_GIVEN)
  return { verdict, reason: [...new Set(decisive.map((each) => each.reason))].join(' ') }
}

interface Command {
  command: string
  env?: Record<string, string>
}

/** A coding agent hands a typed message that starts with `!` to its shell. */
function commandsIn(tool: string, input: Record<string, unknown>): Command[] {
  if (tool === 'run_command') {
    const { command, env } = input as Partial<Command>
    return command === undefined ? [] : [{ command, env }]
  }
  if (tool !== 'send_message' || !input.verbatim) return []
  const typed = typable(String(input.message))
  if (!typed.startsWith('!')) return []
  // An agent that takes one line at a time is given the lines joined.
  const forms = new Set([typed.slice(1), typed.slice(1).replace(/\s+/g, ' ')])
  return [...forms].map((command) => ({ command }))
}

/** A rule for a tool or a computer that is not there would never apply, and nobody would know. */
function checkNames(options: Options, loaded: Loaded, gangway: Gangway): void {
  const tools = loaded.tools.filter((tool) => !tool.ownerOnly).map(({ name }) => name)
  const check = (
    path: (string | number)[],
    kind: string,
    name: string,
    known: readonly string[],
  ) => {
    if (known.includes(name)) return
    const [similar] = nearest(name, [...known])
    const fix = similar ? `Did you mean "${similar}"?` : `There are: ${known.join(', ')}.`
    throw gangway.mistake(path, `could never match, as there is no such ${kind}. ${fix}`)
  }
  for (const name of Object.keys(options.tools)) check(['tools', name], 'tool', name, tools)
  for (const [at, section] of options.only.entries()) {
    for (const name of Object.keys(section.tools))
      check(['only', at, 'tools', name], 'tool', name, tools)
    for (const [index, name] of (section.computers ?? []).entries())
      check(['only', at, 'computers', index], 'computer', name, loaded.computers)
  }
}

/** Tokens come and go, so one that is missing is no mistake in the config. */
function unknownTokens({ only }: Options, loaded: Loaded): Check[] {
  const named = new Set(only.flatMap(({ tokens = [] }) => tokens))
  const known = new Set(
    loaded.callers().flatMap(({ id, account }) => [id, account].map((name) => name.toLowerCase())),
  )
  const unknown = [...named].filter((name) => !known.has(name.toLowerCase()))
  if (unknown.length === 0) return []
  const list = unknown.map((name) => JSON.stringify(name)).join(', ')
  const detail = `No token or sign-in is called ${list}, so the rules for it hold for nobody.`
  const fix =
    'Compare the policy’s `tokens` with `gangway token list`, and correct or remove the name.'
  return [{ name: 'policy tokens', ok: false, optional: true, detail, fix }]
}

function waysRound(policy: Policy, { tools }: Loaded): Check[] {
  const open = tools
    .filter((tool) => tool.effect !== 'read' && !tool.ownerOnly && !('whilePaused' in tool))
    .map(({ name }) => name)
    .filter((name) => name !== 'run_command' && policy.judgeTool(name, { names: [] }) === 'allow')
  if (!policy.restrictsCommands || open.length === 0) return []
  const detail = `Command rules judge only run_command. These tools go round them: ${open.join(', ')}.`
  const fix = 'Where that matters, set them to ask or deny under the policy’s `tools`.'
  return [{ name: 'policy', ok: false, optional: true, detail, fix }]
}
