// What is observed of one agent, and what is remembered between observations. All of it is plain data.
import type { Option, Reply, SessionReport } from '../../channels/contract.js'
import type { Agent, Recent, Running } from '../../logs/source.js'

export const STATES = ['working', 'blocked', 'idle', 'ended', 'unknown'] as const
export type State = (typeof STATES)[number]

/** One agent, as it is stored. */
export interface AgentRecord {
  /** The name of its kind. */
  source: string
  /** Its session's id or, until that is known, one that stands for its run. */
  id: string

  /** As its kind lists it. An agent that has written no log yet is not listed. */
  listed?: Agent
  /** What its kind's `describe` added to that. Undefined until it has been asked. */
  details?: Partial<Agent>
  log?: LogReport
  /** Whether its program is alive, where that is certain. */
  running?: Running
  terminal?: TerminalReport
  channel?: ChannelView

  /** When `log` went out of sight. It may only have been moved for a moment. */
  lostAt?: number
  /** What programs that ended in this session left to it. */
  kept?: Names
  /** What the program that is in it now came with, and takes along if it goes on in another session. */
  brought?: Names
  pane?: PaneMemory
  asking?: Asking
  /** When the last dialog that was read from its channel closed. */
  answeredAt?: number
  failure?: Failure
  /** The digest of the error in its log, once `failure` has taken account of that. */
  lastError?: string
}

/** What its own channel says of it. */
export interface ChannelView extends SessionReport {
  /** When that last changed, by the computer's clock. */
  at: number
  /** The channel is down. All that is left is the dialog that was open. */
  isLost?: boolean
}

/** The dialog that holds it up, whichever of its channel and its screen showed it first. */
export interface Asking {
  by: 'channel' | 'screen'
  /** Of its need. */
  key: string
  since: number
  askId?: string
  appearanceId?: string
  /** Its screen showed it just after this time, when a channel's dialog closed. It may be that one. */
  echoOf?: number
  /** The answers to a form's first questions, and the mark of the ask that they are for. */
  replies?: Reply[]
  mark?: string
  /** How many answers have been sent through the channel without closing it. */
  answers?: number
}

export interface Names {
  /** The title that it was started with. */
  givenName?: string
  /** The other ids that it has had. */
  aliases?: string[]
}

/** What the end of its log shows. */
export interface LogReport extends Omit<Recent, 'commands'> {
  /** The end of its last message, if that asks something. */
  question?: { text: string; time: string; cut?: boolean }
  /** The command that it keeps running, and that keeps failing. */
  failing?: { command: string; count: number; since?: string; time?: string }
}

/** An agent that is running in a terminal. */
export interface LiveAgent {
  paneId: string
  /** As `start_agent` names it. */
  program: string
  state: Exclude<State, 'ended'>
  /** When it entered that state. */
  since: string
  folder?: string
  /** Its name, until its log gives one. */
  title?: string
  /** The id of its session's log. Give it only when certain: it makes the two one entry. */
  sessionId?: string
}

/** What its terminal shows, checked against its status file if it keeps one. */
export interface TerminalReport extends Omit<LiveAgent, 'since'> {
  /** When it entered that state, if that was before it was first reported. */
  since?: string
  /** Only callers who may call this tool see any of it. */
  tool: string
  /** When it was seen, by the computer's clock, which also dates its log. */
  at: number
  /** Changes when another run of a program takes the pane over. Without it, turns are not followed. */
  run?: string
  /** The folder in which it keeps its files, if that is not its kind's. It is then read and guarded too. */
  home?: string
  givenName?: string
  evidence?: string
  /** It counts as working only because its screen keeps changing. */
  isGuess?: boolean
  /** The screen has left this state, and has not yet settled in the next. */
  isOutdated?: boolean
  /** It runs without its interface, so nobody sits at it. */
  isHeadless?: boolean
  /** A person's terminal is showing it. */
  isAttended?: boolean
  dialog?: DialogReport
  /** The API error or usage limit that it stopped on. */
  failure?: string
}

export interface DialogReport {
  asks: string
  options: Option[]
  multiple?: boolean
  cut?: boolean
  asksPermission?: boolean
  /** Part of what it is about is off the screen, or folded. */
  hidesPart?: boolean
  /** Stands for what it asks, however that is wrapped. */
  subject: string
  /** Stands for what came before it, which tells it from the same one asked again. */
  context: string
  /** Stand for all that can be chosen. */
  choices: string[]
  /** Of its pane. */
  size: string
}

export interface PaneMemory {
  paneId: string
  /** The plugin that reports this pane. */
  observer: string
  run?: string
  state: TerminalReport['state']
  /** When it entered that state: by the gateway's clock, and by the computer's. */
  since: number
  enteredAt?: number
  appearance?: Appearance
  /** It changes with the first report after each answer, so that one answer spends it. */
  questionId?: string
  /** `isCertain`: a rule or a status file showed the work, and not only a changing screen. */
  turn?: { startedAt: number; isCertain: boolean }
}

/** One showing of a dialog. Two identical prompts in a row are two appearances. */
export interface Appearance extends Pick<DialogReport, 'subject' | 'context' | 'size'> {
  id: string
  since: number
  renewals: number
  /** How many answers have been typed at it without closing it. */
  answers: number
}

/** The last API error or usage limit that it stopped on. */
export interface Failure {
  /** Of its need. */
  key: string
  text: string
  since?: string
  /** The first to show it. Only that one can tell that it is over. */
  witness: 'log' | 'screen'
  /** By the computer's clock. */
  seenAt: number
  /** Once both have shown it: its words on the screen, and its mark in the log. */
  both?: { shown: string; logged: string | undefined }
  /** Where its program was seen to stay open after it, with its interface. */
  openIn?: 'pane' | 'elsewhere'
  /** The agent went on at this time, by the computer's clock, or was closed. */
  over?: { at: number; byExit?: boolean }
}

/** As its kind lists and describes it. */
export function agentOf({ listed, details }: AgentRecord): Agent | undefined {
  return listed && details ? { ...listed, ...details } : listed
}
