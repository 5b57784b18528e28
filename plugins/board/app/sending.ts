// The two ways of saying something to an agent. Each gives a sentence about how far it got.
import { CallError, failureOf, type Host } from './host.js'

export interface Recipient {
  computer: string
  agent: string
}

/**
 * The same words to the same agent keep their id until the gateway has taken them. So a task that is
 * sent again, after its answer was lost on the way back, is still delivered once.
 */
export async function sendTask(
  { call, drafts }: Host,
  to: Recipient & { replyTo?: string },
  task: string,
) {
  const key = `task-id:${JSON.stringify([to, task])}`
  const taskId = drafts.getItem(key) ?? `board-${uniqueName()}`
  drafts.setItem(key, taskId)
  const { status, note } = await call('send_task', { ...to, task, taskId }).catch(explainNoMailbox)
  drafts.removeItem(key)
  return `${status === 'queued' ? 'Queued.' : 'Sent.'} ${note ?? ''}`
}

function explainNoMailbox(error: unknown): never {
  const { code, problem } = failureOf(error)
  if (code !== 'NO_MAILBOX') throw error
  const fix = 'Write to it in its own app or terminal, or set up its mail under its Tasks.'
  throw new CallError({ code, problem, fix })
}

/** Likewise, a message that is sent again after its answer was lost arrives once. */
export async function sendMessage({ call, drafts }: Host, to: Recipient, message: string) {
  const key = `message-id:${JSON.stringify([to, message])}`
  const messageId = drafts.getItem(key) ?? `board-${uniqueName()}`
  drafts.setItem(key, messageId)
  const { delivery, via, detail } = await call('send_message', { ...to, message, messageId })
  drafts.removeItem(key)
  if (delivery === 'unconfirmed') throw unconfirmed(detail ?? 'The message was typed.')
  const sent = delivery === 'queued' ? 'Sent. The agent will read it after this turn.' : 'Sent.'
  return via === 'inbox' ? `${sent} It takes it as another agent’s word, not as yours.` : sent
}

export function unconfirmed(problem: string): CallError {
  const fix = 'There is no sign that the agent took it. Look at its screen before you try again.'
  return new CallError({ code: 'OUTCOME_UNKNOWN', problem, fix })
}

export function uniqueName(): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1))
  return `${new Date().toISOString().slice(0, 10)}-${random.toString(36)}`
}
