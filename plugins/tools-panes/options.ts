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
  elsewhere: Type.Optional(
    Type.Boolean({
      description:
        'Also follow and steer the agents in the user’s other tmux servers, and outside tmux. Default: true, unless there is a socket.',
    }),
  ),
  agents: Type.Optional(
    Type.Record(Type.String(), AgentRules, {
      description:
        'Rules for more agents, or keys that replace those of a program that start_agent offers.',
    }),
  ),
})
export type Options = Static<typeof Options>

/** The owner's rules, as the parts of a kind. A key that is left out must not replace the kind's own. */
export function partsOf({ program, command, headless, ...screen }: Static<typeof AgentRules>) {
  const process = { ...(program !== undefined && { path: program }), ...(headless && { headless }) }
  return { process, start: { ...(command && { command }) }, screen }
}

/** The kinds that have a screen, with only what their panes need. */
export function paneKinds(
  kinds: readonly AgentKind[],
  dirOf: (name: string) => string | undefined = () => undefined,
): PaneKind[] {
  return kinds
    .filter(({ screen }) => screen)
    .map((kind) => {
      const { name, home, process, start, screen } = kind
      return { program: programOf(kind), home, dir: dirOf(name), process, start, screen }
    })
}
