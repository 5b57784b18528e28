import { Type, type Check, type Computer, type Static } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import type { Settings } from './mailbox.js'

export const options = Type.Object({
  command: Type.Optional(
    Type.Array(Type.String(), {
      minItems: 1,
      description:
        'The program and arguments of an agent that speaks ACP on stdio. Without it the Coordinator is off.',
    }),
  ),
  permissions: Type.Optional(
    Type.Enum(['allow', 'deny'], {
      description:
        'The answer to every permission that the agent asks for. Required with command. With allow, a message token can have any command run.',
    }),
  ),
  startTimeoutMs: Type.Integer({
    minimum: 1,
    maximum: DAY_MS,
    default: 30_000,
    description: 'How long the agent has for each step of starting up.',
  }),
  silenceTimeoutMs: Type.Integer({
    minimum: 1,
    maximum: DAY_MS,
    default: 600_000,
    description: 'A turn fails once the agent has sent nothing for this long.',
  }),
})

export type Options = Static<typeof options>

/** The part of a conversation's settings that the owner chooses. */
export type AgentOptions = Pick<
  Settings,
  'command' | 'permissions' | 'startTimeoutMs' | 'silenceTimeoutMs'
>

/** Undefined if the Coordinator is off. */
export function agentOptions(given: Options): AgentOptions | undefined {
  const { command, permissions, startTimeoutMs, silenceTimeoutMs } = given
  if (!command) return undefined
  if (permissions) return { command, permissions, startTimeoutMs, silenceTimeoutMs }
  throw new Error(
    'permissions has no default. Set it to allow, and any message token can have the agent run commands, or to deny, and the agent is refused whatever it asks permission for.',
  )
}

/** No shell reads the command, so a leading `~` is expanded here. */
export function commandOn(home: string, command: readonly string[]): string[] {
  return command.map((word) => (word.startsWith('~/') ? home + word.slice(1) : word))
}

/** Looks for the agent's program without starting it. */
export async function checkCommand(computer: Computer, agent: AgentOptions): Promise<Check[]> {
  const [program = ''] = commandOn((await computer.facts()).home, agent.command)
  const lookUp = 'path=$(command -v -- "$1") && test -x "$path" && printf %s "$path"'
  const { exitCode, stdout } = await computer.exec(['sh', '-c', lookUp, 'sh', program])
  // Optional, because the owner may want a Coordinator on only one of several computers.
  const line = { name: 'coordinator', optional: true }
  if (exitCode === 0)
    return [
      { ...line, ok: true, detail: `Runs ${stdout}, with permissions: ${agent.permissions}.` },
    ]
  const fix = 'Install it there, or give its full path in the command option of tools-coordinator.'
  return [{ ...line, ok: false, detail: `There is no program ${program}.`, fix }]
}
