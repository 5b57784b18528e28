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
  /**
   * Most kinds use `sessionLogs`. `dir` is the home that the owner has configured, and `othersOn` gives
   * those that its agents have been seen to use on a computer besides.
   */
  logs?: (
    kind: AgentKind,
    dir: string | undefined,
    othersOn?: (computer: string) => readonly string[],
  ) => Logs
  /** With these it is followed in terminal panes, and `start_agent` can start it. */
  screen?: ScreenRules
  /** With this it is followed and steered wherever it runs, and its dialogs are shown exactly. */
  channel?: ChannelPrograms
  start?: Start
  /** With these the desktop tools take its agents' names, and the board shows their screens. */
  desktops?: Desktops
  /** How it differs from the Agent Client Protocol's usual ways, when it is the Coordinator. */
  acp?: AcpDialect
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

/**
 * How to know its processes, and which session each is in. One sign of the session is enough, and with
 * none its panes and logs stay apart. This goes to the computer, so a pattern is a string.
 */
export interface ProcessSigns {
  /** A pattern for the path of its program or script. Default: exactly its `program`. */
  path?: string
  /** Arguments with which it takes no typed messages. */
  headless?: readonly string[]
  statusFile?: StatusFileFormat
  /** A pattern for a file that it holds open, whose first group is the session's id. */
  openFile?: string
  /** The argument with which it runs as a daemon, which holds its terminals' sessions open for them. */
  daemon?: string
  /** It also holds on to sessions that it has left. The one that it opened last is the one that it shows. */
  keepsLeftOpen?: boolean
  /** A pattern for the start of an `openFile` that is a sub-agent's. */
  subAgent?: string
  /** A pattern for its arguments, joined by spaces, whose first group is the session that it starts in. */
  argument?: string
  folderLogs?: FolderLogs
}

/** A JSON file in which it reports on a process, or a list of such reports. The rest name its fields. */
export interface StatusFileFormat {
  /** In its home. Either `{pid}` in it stands for the process, or each report has a field `pid`. */
  path: string
  sessionId: string
  /** The process's start, as the system gives it. It shows up a file that a crash has left behind. */
  startedAt?: string
  state?: string
  /** What each value of `state` means. */
  states?: Partial<Record<string, 'working' | 'blocked' | 'idle'>>
  /** When the state last changed, in milliseconds since 1970. */
  changedAt?: string
  /** A few words on why it is blocked. */
  waitingFor?: string
}

/** For a kind that holds nothing open, but keeps the logs of each working folder together. */
export interface FolderLogs {
  /** A glob, in its home, of files that hold the path of a working folder. */
  marker: string
  /** A glob of that folder's logs, from where its marker is. */
  logs: string
  /** A pattern for the start of a log, whose first group is the session's id. */
  id: string
  /** A pattern whose first group is a date. Its last match in a log says when the session was last in use. */
  usedAt: string
  /** A pattern for the end of a log that has just been resumed. The file's own time then says when. */
  resumed?: string
}

/** Bundled programs for the computer. */
export interface ChannelPrograms {
  /** Its `run` is made with `defineChannel`, from `gangway-mcp/agents/channels`. */
  program: URL
  /** What `gangway agents setup` installs, if the agent must be told to call it. */
  hook?: URL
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

/**
 * Plain JSON, since it is sent to the computer. The Coordinator's command may be any wrapper, so every
 * kind's dialect is applied to every agent. A shape fits a message that has all of its keys and values.
 */
export interface AcpDialect {
  /** The id of the mode in which it asks before any change. */
  askingMode?: string
  /** For each mode in which a model of its own decides what may run, one in which it asks instead. */
  insteadOfSelfReview?: Record<string, string>
  /** The `_meta` of the client's capabilities. */
  capabilities?: Record<string, unknown>
  /** The shape of a failed turn that ends as a good one does, and a JSON pointer to its reason. */
  failure?: { when: object; reason: string }
  /** The `_meta` that keeps it from cutting a prompt of more than so many bytes. */
  longPrompt?: { bytes: number; meta: Record<string, unknown> }
  /**
   * The shape of its call of the tool `{tool}` of the MCP server `{server}`. Such a call is permitted even
   * with `deny`, so no other call may fit, whatever its model writes.
   */
  toolCall?: object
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
  dialogs: Type.Optional(
    Type.Object(
      {
        askedOnce: Text('A question that it asks once in a run, whatever it then prints above it.'),
        leaving: Text('A line below a dialog that has been answered, and stays on the screen.'),
        hint: Text('A line in a dialog that is no part of the question.'),
        explains: Text('What it shows in its question’s place while one option has the focus.'),
        unfocused: Text('The footer of a dialog that takes keys only after Tab.'),
      },
      { description: 'Patterns for what the shape of its dialogs does not tell.' },
    ),
  ),
})
export type ScreenRules = Static<typeof ScreenRules>

export function defineAgent(kind: AgentKind): AgentKind {
  return kind
}

export function programOf({ program, name }: AgentKind): string {
  return program ?? name
}
