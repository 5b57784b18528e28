import { Type, type Static } from 'gangway-mcp/plugin'

const Text = (description: string) => Type.Optional(Type.String({ description }))

const Signs = (description: string) =>
  Type.Optional(
    Type.Array(
      Type.Object({
        title: Text('A pattern for the pane’s title.'),
        screen: Text('A pattern for the last 12 lines that are not blank.'),
        unless: Text('A pattern that those lines must not match.'),
        composer: Type.Optional(
          Type.Boolean({
            description: 'Whether the place where one types must be there, or gone.',
          }),
        ),
      }),
      { description },
    ),
  )

/** How to recognise an agent, read its screen and work it. Every pattern is a regular expression. */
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
  blocked: Signs('Signs that it is asking a question. These are tried first.'),
  working: Signs('Signs that it is working.'),
  idle: Signs('Signs that it is waiting for a message. These are tried last.'),
  failed: Text('A pattern for the line with which it reports an API error or a usage limit.'),
  prompt: Text('A pattern for the start of the line where one types. Messages need it.'),
  placeholder: Text('A pattern for a hint after the prompt that is not a draft.'),
  multiline: Type.Optional(
    Type.Boolean({
      description: 'It takes several pasted lines as one message. Otherwise they are joined.',
    }),
  ),
  interruptKey: Type.Optional(
    Type.Enum(['Escape', 'C-c'], { description: 'The key that stops a turn.' }),
  ),
  toggleKey: Type.Optional(
    Type.Enum(['Space', 'Enter'], { description: 'The key that ticks an option. Default: Space.' }),
  ),
})
export type AgentRules = Static<typeof AgentRules>

export const Options = Type.Object({
  socket: Text('The socket of tmux, on the computer. Default: the user’s server.'),
  agents: Type.Optional(
    Type.Record(Type.String(), AgentRules, {
      description:
        'Rules for more agents, or keys that replace those of claude, codex, grok or gemini.',
    }),
  ),
})
export type Options = Static<typeof Options>
