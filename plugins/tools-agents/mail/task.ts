// One task, and what can be told from it alone.
import { RECENT_MS } from 'gangway-mcp/agents'
import type { Caller } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'

export const STATUSES = [
  'queued',
  'pending',
  'done',
  'question',
  'failed',
  'missing',
  'unclear',
  'cancelled',
] as const
export const RINGS = ['rung', 'failed', 'unknown', 'none'] as const

export type Status = (typeof STATUSES)[number]
export type Ring = (typeof RINGS)[number]

export interface Address {
  computer: string
  agentId: string
}

export interface Task extends Address {
  id: number
  /** The agent's name at the time. */
  agent: string
  taskId: string
  status: Status
  /** A sequence number, renewed when the task is sent or answered. Lists are sorted by it. */
  changed: number
  /** These three are null for a file that answers no task. */
  sender: string | null
  sentAt: string | null
  text: string | null
  replyTo: string | null
  /** If it answers a question from a Bot's own chat: when that was asked, which names it, and its text. */
  askedAt: string | null
  question: string | null
  /** The task that this one corrects. */
  replaces: string | null
  /** 1 while it waits to be taken back out of the inbox. */
  withdrawing: number
  /** The task that answered this one's reply, or replaced it. */
  followUp: string | null
  /** The agent's mail folder, and the file in it that is waiting to be renamed into the inbox. A task whose `staged` is null has never reached the agent. */
  folder: string | null
  staged: string | null
  /** Why it is still queued or not yet withdrawn, or what is amiss with its reply. */
  problem: string | null
  /** Null until a ring has been tried. */
  doorbell: Ring | null
  /** What went wrong with the ring. */
  ringNote: string | null
  reply: string | null
  /** 1 if the reply gives no status, and only reads like a question. */
  guessed: number
  /** Counts the task's replies. A file that only grows is still one. */
  replyNumber: number
  repliedAt: string | null
  replyPath: string | null
  /** The size of the file, if `reply` is only its start. */
  replyBytes: number | null
  /** 1 until `agent_replies` has shown the reply to anyone. */
  unread: number
  /** The ids of the callers that it was shown to, as a JSON list. */
  seenBy: string | null
}

export type NewTask = Pick<Task, 'computer' | 'agentId' | 'agent' | 'taskId' | 'status'> &
  Partial<Omit<Task, 'id' | 'changed'>>

/** A task without its texts, of which a queue may hold a great deal. */
export type TaskSummary = Pick<
  Task,
  'id' | 'computer' | 'agentId' | 'agent' | 'taskId' | 'status' | 'doorbell' | 'ringNote'
>

/** A reply that others have read stays news for a day, so that a new token is not given the whole past. */
export function isUnreadBy({ unread, seenBy, repliedAt }: Task, callerId: string): boolean {
  if (seenBy === null || seenBy.includes(JSON.stringify(callerId))) return false
  return unread === 1 || (repliedAt ?? '') > ago(DAY_MS)
}

/** Whether `troubledReplies` lists it. A failure that is collected over a day late is only news. */
export function isTroubled({ status, guessed, sentAt, repliedAt }: Task): boolean {
  if (status === 'question') return !guessed || (repliedAt ?? '') > ago(RECENT_MS)
  const isFailure = status === 'failed' || (status === 'unclear' && sentAt !== null)
  return isFailure && (repliedAt ?? '') > ago(DAY_MS)
}

/** Whether its agent has yet to say anything about it, and is still meant to. */
export function isUnanswered({ status, repliedAt, withdrawing }: Task): boolean {
  return (status === 'queued' || status === 'pending') && repliedAt === null && !withdrawing
}

/** Whether its doorbell certainly has not rung. One that may have is never rung again. */
export function isRingOwed({ doorbell }: TaskSummary): boolean {
  return doorbell === null || doorbell === 'failed'
}

export function senderLine({ account, client = 'an MCP client', id }: Caller): string {
  return `${account}, through ${client} (${id})`
}

export function wasSentBy({ sender }: Task, callerId: string): boolean {
  return sender?.endsWith(`(${callerId})`) ?? false
}

export function ago(ms: number): string {
  return new Date(Date.now() - ms).toISOString()
}
