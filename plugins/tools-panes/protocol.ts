// What the gateway and computer/main.program.ts tell each other.
import type { Dialog } from './screen/dialog.js'
import type { PaneKind } from './screen/rules.js'
import type { Reading, State } from './screen/state.js'

export interface PaneTab {
  tabId: string
  title: string
  folder: string
  /** What tmux calls the pane there, such as `shop:0.1`. */
  target: string
  /** Of its server, if that is not the main one. */
  socket?: string
}

/** What the watcher knows of a pane, once its screen has settled. */
export interface PaneStatus {
  paneId: string
  title: string
  /** The `title` that its agent was started with. */
  givenName?: string
  folder: string
  /** Several tabs may share a pane. */
  tabs: [PaneTab, ...PaneTab[]]
  agent?: string
  /** Changes when another run of an agent takes over the pane. */
  run?: string
  sessionId?: string
  /** Where its agent keeps its files, if that is not where its kind does. */
  home?: string
  state: State
  evidence: string
  /** The state without the guess that a screen which keeps changing is working. */
  shownState: State
  /** The screen has left that state, and has not yet settled in the next. */
  isOutdated: boolean
  hasStatusFile: boolean
  isHeadless?: boolean
  dialog?: Dialog
  failure?: string
  picture: string
  hasDraft: boolean
  /** Of a pane that has no agent. */
  lastLine?: string
  /** The full rows above it. If it was wrapped from them, they tell whether it is the end of a secret. */
  lastLineStart?: string
  /** A terminal is showing it. */
  isAttended: boolean
  size: string
}

export interface Update {
  /** Counts the polls of this link. */
  version: number
  /** The computer's time. */
  at: number
  /** Every open pane, in tmux's order. Left out if that has not changed. */
  paneIds?: string[]
  changed: PaneStatus[]
}

/** One look at one pane. */
export interface Snapshot {
  paneId: string
  agent?: string
  run?: string
  reading: Reading
  /** The visible rows, down to the last that is not blank. */
  rows: string[]
  /** If history was asked for: that and then the screen, with wrapped rows joined. */
  lines: string[]
  /** Its program draws on the alternate screen, which has no history. */
  isFullScreen: boolean
  takesInput: boolean
  /** If asked for: its program takes each key as it comes, as every agent's interface does. */
  readsKeys?: boolean
}

/** What must still be true of a pane, at a last look, for anything to be typed. */
export interface Guard {
  run: string | undefined
  states: State[]
  /** The value of `dialogMark`. */
  dialog?: string
  draft?: string
}

export type Keystrokes = { paste: string } | { keys: string[] }

export interface Launch {
  program: string
  folder: string
  worktree?: string
  title?: string
  /** A pane that was started with the same mark is used in place of a new one. */
  mark?: string
}

export interface LookQuery {
  paneIds: string[]
  historyRows?: number
  /** Looks for the agent anew, and asks `readsKeys`. */
  thorough?: boolean
}

export type Typing = { paneId: string; guard: Guard } & Keystrokes

export interface Settings {
  socket: string | undefined
  elsewhere: boolean
  kinds: PaneKind[]
}

/** Changes with all that decides what a key would do in a dialog. */
export function dialogMark({ subject, context, items, focus }: Dialog): string {
  return JSON.stringify([
    subject,
    context,
    focus,
    items.map(({ label, isTicked }) => [label, isTicked]),
  ])
}
