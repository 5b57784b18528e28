import { programOf, ScreenRules, type AgentKind } from 'gangway-mcp/agents'
import { Type, type Static } from 'gangway-mcp/plugin'
import type { PaneKind } from './screen/rules.js'

const Text = (description: string) => Type.Optional(Type.String({ description }))

/** The small form of a kind of agent: how to recognise it, start it and read its screen. */
const AgentRules = Type.Object({
  program: Text('A pattern for the path of its program or script. Default: the agent’s name.'),
  command: Type.Optional(
    Type.Array(Type.String(), {
      minItems: 1,
      description: 'The program and arguments that start_agent runs. Default: the agent’s name.',
    }),
  ),
  headless: Type.Optional(
    Type.Array(Type.String(), { description: 'Arguments with which it takes no typed messages.' }),
  ),
  ...ScreenRules.properties,
})

export const Options = Type.Object({
  socket: Text('The socket of tmux, on the computer. Default: the user’s server.'),
  agents: Type.Optional(
    Type.Record(Type.String(), AgentRules, {
      description:
        'Rules for more agents, or keys that replace those of a program that start_agent offers.',
    }),
  ),
})
export type Options = Static<typeof Options>

/** Each key that the owner gives replaces the kind's own. The owner's agents are tried first. */
export function paneKinds(
  kinds: readonly AgentKind[],
  configured: Options['agents'] = {},
): PaneKind[] {
  const known = new Map(kinds.filter(({ screen }) => screen).map((kind) => [programOf(kind), kind]))
  return [...new Set([...Object.keys(configured), ...known.keys()])].map((name) => {
    const { home, process, start, screen } = known.get(name) ?? {}
    const {
      program = process?.path,
      command = start?.command,
      headless = process?.headless,
      ...rules
    } = configured[name] ?? {}
    return {
      program: name,
      home,
      process: { ...process, path: program, headless },
      start: { ...start, command },
      screen: { ...screen, ...rules },
    }
  })
}
