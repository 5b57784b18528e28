// Answers, messages and interrupts through the daemon. Each is sent once, and confirmed by what follows.
import { randomUUID } from 'node:crypto'
import { GangwayError } from 'gangway-mcp/program'
import {
  fieldAt,
  listAt,
  textAt,
  until,
  type Answered,
  type Delivery,
  type Reply,
} from '../../../channels/index.js'
import { Refusal, type Message } from './daemon.js'
import { resultFor } from './requests.js'
import type { Threads } from './threads.js'

const CONFIRM_MS = 5000
/** A refusal at the keyboard shows within this long of the request's end. */
const REFUSAL_MS = 40

/** The daemon says that a request is resolved, but not by whom, so the outcome must fit the answer too. */
export async function answer(
  threads: Threads,
  request: Message,
  replies: readonly Reply[],
): Promise<Answered> {
  let isRefused = false
  const listener = ({ params }: Message) => {
    const endedAs = (part: 'item' | 'turn', status: string) =>
      textAt(params, part, 'id') === textAt(request.params, `${part}Id`) &&
      textAt(params, part, 'status') === status
    isRefused ||= endedAs('item', 'declined') || endedAs('turn', 'interrupted')
  }
  if (!threads.requests.includes(request)) return 'overtaken'
  threads.listeners.add(listener)
  try {
    const result = resultFor(request, replies)
    threads.daemon.reply(request.id, result)
    if (!(await until(() => !threads.requests.includes(request), CONFIRM_MS))) return 'unconfirmed'
    if (result.decision === 'cancel')
      return (await until(() => isRefused, CONFIRM_MS)) ? 'answered' : 'unconfirmed'
    return (await until(() => isRefused, REFUSAL_MS)) ? 'overtaken' : 'answered'
  } finally {
    threads.listeners.delete(listener)
  }
}

/**
 * Joining a running turn can discard the response that is on its way, so a busy thread's message is
 * queued. An idle one's is not, since an interruption leaves the queue stopped until the next turn.
 */
export async function message(threads: Threads, threadId: string, text: string): Promise<Delivery> {
  const [thread] = threads.familyOf(threadId)
  const { status, changedAt } = thread ?? {}
  const params = { threadId, input: [{ type: 'text', text }], clientUserMessageId: randomUUID() }
  try {
    await threads.daemon.call(status === 'active' ? 'thread/queue/add' : 'turn/start', params)
  } catch (error) {
    if (!(error instanceof Refusal)) return 'unconfirmed'
    const problem = `Nothing was sent: Codex’s daemon refused it (${error.message}).`
    throw new GangwayError('NO_CHANNEL', problem, 'Look at the agent again.')
  }
  if (status === 'active') return 'queued'
  await until(() => thread?.changedAt !== changedAt, CONFIRM_MS)
  return 'submitted'
}

export async function interrupt(threads: Threads, id: string): Promise<boolean> {
  const busy = threads.familyOf(id).filter(({ status }) => status === 'active')
  const stop = async (threadId: string) => {
    const turns = await threads.daemon.call('thread/turns/list', { threadId, limit: 1 })
    const turnId = textAt(listAt(turns, 'data')[0], 'id')
    await threads.daemon.call('turn/interrupt', { threadId, turnId })
  }
  const stops = await Promise.allSettled(busy.map((each) => stop(each.id)))
  if (!stops.some(({ status }) => status === 'fulfilled')) return false
  return (await until(() => busy.every(({ status }) => status !== 'active'), CONFIRM_MS)) ?? false
}

/** With no sandbox, no command needs an approval. Before its first prompt a thread cannot be asked. */
export async function hasNoSandbox(
  threads: Threads,
  id: string,
  argv: readonly string[],
): Promise<boolean> {
  const settings = await threads.resume(id).catch(() => undefined)
  const sandbox = textAt(settings, 'sandbox', 'type')
  if (sandbox) return !['readOnly', 'workspaceWrite'].includes(sandbox)
  const cwd = threads.familyOf(id)[0]?.about?.folder
  const read = await threads.daemon.call('config/read', { cwd }).catch(() => undefined)
  const config = fieldAt(read, 'config')
  const words = [textAt(config, 'sandbox_mode'), textAt(config, 'default_permissions'), ...argv]
  return !config || /danger|--yolo/.test(words.join(' '))
}
