// The whole contract for a kind of agent: a name, and optional parts. The parts only say where to look and
// what it means. The registry joins what they observe, and decides an agent's state, name and needs.
import { Type, type Computer, type Static } from 'gangway-mcp/plugin'
import type { Logs } from './logs/source.js'

export interface AgentKind {
  /** Its `source` in results and in the config, such as `claude-code`. */
  name: string
  /** For people, such as `Claude Code`. Default: its name. */
  title?: string
  /** Its `program` in `start_agent`, and its key among the `agents` of tools-panes. Default: its name. */
  program?: string
  home?: Home
  secrets?: Secrets
  process?: ProcessSigns
  /** `dir` is the home that the owner has configured. Most kinds use `sessionLogs`. */
  logs?: (kind: AgentKind, dir: string | undefined) => Logs
  /** With these it is followed in terminal panes, and `start_agent` can start it. */
  screen?: ScreenRules
  start?: Start
  /** With these the desktop tools take its agents' names, and the board shows their screens. */
  desktops?: Desktops
}

/** The folder in which it keeps its files. */
export interface Home {
  usual: string
  /** The variable that moves it: to that folder, or to `inside` there. */
  variable?: string
  inside?: string
  /** Globs of every folder that may be such a home, for `secrets`. Default: the usual one. */
  places?: readonly string[]
}

/** Globs. A relative one is within its home. */
export interface Secrets {
  /** `read_file` refuses these. */
  logins?: readonly string[]
  /** It refuses these too below `control`, since it masks nothing. */
  logs?: readonly string[]
}

/** How to know its processes, and which session each has open. */
export interface ProcessSigns {
  /** A pattern for the path of its program or script. Default: exactly its `program`. */
  path?: string
  /** Arguments with which it takes no typed messages. */
  headless?: readonly string[]
  /** A glob, in its home, of JSON files that pair a `pid` with a session's id. */
  statusFiles?: string
  /** A pattern for a file that it holds open, whose first group is a session's id. */
  openFile?: string
}

export interface Start {
  /** `{uuid}` stands for a new id. Default: its `program`. */
  command?: readonly string[]
  /** Where its installer puts it, from home, if that may not be on the `PATH`. */
  folders?: readonly string[]
}

/** For a kind whose agents each have an X display. */
export interface Desktops {
  /** Each agent's display, such as `:3`, by the agent's id. */
  displays(computer: Computer): Promise<ReadonlyMap<string, string>>
  /** Whether one of its agents is using that display now. */
  isBusy?(computer: Computer, display: string): Promise<boolean>
}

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

/** How to read its screen and work it. Every pattern is a regular expression. */
export const ScreenRules = Type.Object({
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
export type ScreenRules = Static<typeof ScreenRules>

export function defineAgent(kind: AgentKind): AgentKind {
  return kind
}

export function programOf({ program, name }: AgentKind): string {
  return program ?? name
}
