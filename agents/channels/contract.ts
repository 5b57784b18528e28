// The whole contract for a channel: the way in which a kind of agent tells of itself, and is steered,
// without its screen. A channel runs on the computer, and what it reports is plain data.
import type { Run } from '../processes/runs.js'

/** One for each home of the kind. Its actions are asked for only while a session's `may` has them. */
export interface Channel {
  /** The open sessions as they are now. If it throws, what was known of them stands, and `status` says why. */
  look(): Promise<Session[]>
  /** What is wrong, if `look` could tell only part. */
  problem?: string
  /** Answers the ask of the last look, with a reply for each question. */
  answer?(sessionId: string, replies: readonly Reply[]): Promise<Answered>
  message?(sessionId: string, text: string): Promise<Delivery>
  /** Resolves to whether a turn was seen to stop. */
  interrupt?(sessionId: string): Promise<boolean>
  /** Whether it runs any command without asking. A channel that takes messages must say. */
  bypassesPermissions?(sessionId: string): Promise<boolean>
  close?(): void
}

export const ACTIONS = ['message', 'answer', 'interrupt'] as const
export type Action = (typeof ACTIONS)[number]

export interface Session {
  /** As its log has it. */
  id: string
  /** The program that shows it, which joins it to that program's pane. */
  run?: Run
  folder?: string
  /** Leave it out if the channel cannot tell. With an `ask` it is blocked. */
  state?: 'working' | 'idle' | 'ended'
  /** When it entered that state, in milliseconds since 1970. */
  changedAt?: number
  ask?: Ask
  /** The calls that it has made and not finished. A dialog on its screen may be about one of them. */
  calls?: Call[]
  may?: Action[]
  /** It reads a message as another agent's, and not as its user's. */
  isPeer?: boolean
}

/** A dialog that holds a session up. */
export interface Ask {
  /** The same for as long as the dialog is open, also once the gateway has restarted. */
  id: string
  /** One, unless it is a form. */
  questions: Question[]
  /** What it wants permission for. Give it only when that is certain. */
  call?: Call
  /** It wants permission for something that is in no record. */
  isCut?: boolean
  /** The channel cannot answer it: at all, or until `gangway agents setup` has been run. */
  unanswerable?: 'keyboard' | 'setup'
}

export interface Question {
  text: string
  /** Of a permission, the first allows once. */
  options: Option[]
  multiple?: boolean
}

export interface Option {
  label: string
  detail?: string
  /** It is a field to type in. */
  takesText?: boolean
  /** It may be given a remark. */
  takesRemark?: boolean
  /** It allows nothing, so it may be chosen unseen. */
  refuses?: boolean
}

export interface Reply {
  /** The options that were chosen, but for a field. */
  labels: string[]
  text?: string
}

export interface Call {
  request: AgentRequest
  /** A dialog about this call shows at least one of these. */
  marks: string[]
  /** What a small dialog may show in its place, and nothing of the call itself. */
  standIn?: string
  /** A hook of the owner's may have changed it since it was logged. */
  mayDiffer?: boolean
}

export interface AgentRequest {
  kind: 'command' | 'edit' | 'plan' | 'other'
  /** As the model wrote it. Of an edit, a diff. */
  text: string
  folder?: string
  /** It is too long to show, and this is its start. */
  cut?: boolean
}

/** `overtaken`: somebody else answered first, and this answer did nothing. */
export type Answered = 'answered' | 'unconfirmed' | 'overtaken'
export type Delivery = 'submitted' | 'queued' | 'unconfirmed'

/** A session, as it reaches the gateway. */
export interface SessionReport extends Omit<Session, 'run' | 'ask'> {
  run?: string
  /** `mark` changes with anything in it. */
  ask?: Ask & { mark: string }
  /** It has another `HOME`, or Gangway itself runs it. It counts only in a pane that Gangway follows. */
  isForeign?: boolean
}

export interface ChannelReport {
  /** The computer's time. */
  at: number
  /** Counts the reports of one link. */
  version: number
  sessions: SessionReport[]
  problem?: string
}
