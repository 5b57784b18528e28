import { badCursor, cutDown, maskStart, oneLine, withMark } from 'gangway-mcp/agents'
import { defineTool, GangwayError, MAX_WAIT_MS, type Mask } from 'gangway-mcp/plugin'
import { takeWhatFits, Type, type Computer } from 'gangway-mcp/plugin'
import { AgentName, Cursor, UNTRUSTED } from '../arguments.js'
import { TaskId } from './mailbox.js'
import { whyNotWithdrawn } from './cancel-task.js'
import { finishesWithin, REFRESH_WAIT_MS, type Mail } from './mail.js'
import { whyQueued } from './send-task.js'
import { isUnreadBy, STATUSES, type Task } from './task.js'
import type { Filter } from './tasks.js'

const LISTED_REPLY_CHARS = 4000
const LONE_REPLY_CHARS = 33_000

const ShownTask = Type.Object({
  taskId: Type.String(),
  agent: Type.String(),
  agentId: Type.String(),
  computer: Type.String(),
  status: Type.Enum(STATUSES),
  sentAt: Type.Union([Type.String(), Type.Null()], {
    description: 'Null for a file that answers no task.',
  }),
  task: Type.Optional(Type.String({ description: 'How it began.' })),
  replyTo: Type.Optional(Type.String()),
  replaces: Type.Optional(Type.String()),
  followUp: Type.Optional(Type.String({ description: 'The task that answered this reply.' })),
  repliedAt: Type.Optional(Type.String()),
  reply: Type.Optional(Type.String()),
  guessed: Type.Optional(Type.Boolean({ description: 'It only reads like a question.' })),
  path: Type.Optional(Type.String({ description: 'Of the reply’s file.' })),
  note: Type.Optional(Type.String()),
})

export function agentReplies(mail: Mail) {
  return defineTool({
    name: 'agent_replies',
    title: 'Read agents’ replies',
    description:
      'The latest tasks from send_task with their replies, oldest first, even while the computer sleeps. ' +
      `With waitMs it returns as soon as taskId has its reply, or without one when any new reply lands. ${UNTRUSTED}`,
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      agent: Type.Optional(AgentName),
      taskId: Type.Optional(TaskId),
      open: Type.Optional(Type.Boolean({ description: 'Only open tasks and questions.' })),
      waitMs: Type.Integer({ minimum: 0, maximum: MAX_WAIT_MS, default: 0 }),
      limit: Type.Integer({ minimum: 1, maximum: 500, default: 20 }),
      cursor: Cursor,
    }),
    output: Type.Object({
      tasks: Type.Array(ShownTask),
      computer: Type.Optional(Type.String()),
      timedOut: Type.Optional(Type.Boolean()),
      nextCursor: Type.Optional(Type.String({ description: 'For older ones.' })),
      note: Type.Optional(Type.String()),
    }),
    async run(
      { agent, taskId, open, waitMs, limit, cursor },
      { computers: allowed, signal, caller, mask, mayCall },
    ) {
      if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) throw badCursor()
      const found =
        agent === undefined
          ? undefined
          : await mail.agents.find(agent, { computers: allowed, mayCall, exact: false })
      const computers = found ? [found.computer] : allowed
      const filter: Filter = {
        computers: computers.map(({ name }) => name),
        agentId: found?.id,
        taskId,
        open,
        // The reply that a wait is for usually closes its task.
        orUnreadBy: waitMs > 0 ? caller.id : undefined,
        before: cursor === undefined ? undefined : Number(cursor),
        limit,
      }
      const { isFresh, hasNews } = await gather(mail, computers, filter, waitMs, signal)

      const all = mail.tasks.list({ ...filter, limit: limit + 1 })
      const room = taskId === undefined ? LISTED_REPLY_CHARS : LONE_REPLY_CHARS
      const shown = takeWhatFits(all.slice(0, limit).map((task) => show(mail, task, room, mask)))
      mail.markSeen(all.slice(0, shown.length), caller.id)
      return {
        tasks: shown.toReversed(),
        computer: found?.computer.name,
        timedOut: waitMs > 0 ? !hasNews : undefined,
        nextCursor: all.length > shown.length ? String(all[shown.length - 1]?.changed) : undefined,
        note: staleness(computers, isFresh),
      }
    },
  })
}

/** Catches up with the computers, then waits for a reply that the caller has not seen. */
async function gather(
  mail: Mail,
  computers: readonly Computer[],
  filter: Filter,
  waitMs: number,
  signal: AbortSignal,
) {
  const endsAt = performance.now() + waitMs
  const page = () => mail.tasks.list(filter)
  const [newest] = page()
  const isSettled = ({ status, reply }: Task) =>
    status === 'cancelled' || (reply !== null && status !== 'pending')
  // Another client with the same token may read a reply first, so any change from now on counts too.
  const isNews = (task: Task) =>
    isUnreadBy(task, filter.orUnreadBy ?? '') || task.changed > (newest?.changed ?? 0)
  // One taskId may have gone to several agents.
  const isOver = (tasks: Task[]) =>
    filter.taskId === undefined
      ? tasks.some((task) => task.status !== 'cancelled' && isSettled(task) && isNews(task))
      : tasks.some((task) => isSettled(task) && isNews(task)) ||
        (tasks.length > 0 && tasks.every(isSettled))

  let wake = (): void => undefined
  const woken = new Promise<void>((resolve) => (wake = resolve))
  const onReply = () => waitMs > 0 && isOver(page()) && wake()
  mail.tasks.on('change', onReply)
  signal.addEventListener('abort', wake)
  try {
    const refreshed = Promise.all(computers.map((computer) => mail.refresh(computer, page)))
    const isFresh = await finishesWithin(REFRESH_WAIT_MS, Promise.race([refreshed, woken]))
    const { taskId } = filter
    if (taskId !== undefined && mail.tasks.list({ ...filter, open: false }).length === 0) {
      const fix = 'Leave taskId out to see the latest tasks.'
      throw new GangwayError('NOT_FOUND', `There is no task "${taskId}".`, fix)
    }
    onReply()
    const hasNews = waitMs > 0 && (await finishesWithin(endsAt - performance.now(), woken))
    signal.throwIfAborted()
    return { isFresh, hasNews }
  } finally {
    mail.tasks.off('change', onReply)
    signal.removeEventListener('abort', wake)
  }
}

function show({ replies, rings }: Mail, task: Task, room: number, mask: Mask) {
  const { taskId, agentId, computer, status, sentAt, text, reply } = task
  return {
    taskId,
    agent: sentAt === null ? (replies.nameOf(task) ?? task.agent) : task.agent,
    agentId,
    computer,
    status,
    sentAt,
    task: text === null ? undefined : oneLine(maskStart(text, 120, mask), 120),
    replyTo: task.replyTo ?? undefined,
    replaces: task.replaces ?? undefined,
    followUp: task.followUp ?? undefined,
    repliedAt: task.repliedAt ?? undefined,
    reply: reply === null ? undefined : withMark(cutDown(maskStart(reply, room, mask), room)),
    guessed: task.guessed ? true : undefined,
    path: task.replyPath ?? undefined,
    note: noteOn(task, rings.noteOn(task), room),
  }
}

function noteOn(task: Task, ringNote: string | undefined, room: number): string | undefined {
  const { status, sentAt, reply, replyBytes, problem } = task
  const remarks = [
    task.withdrawing ? whyNotWithdrawn(task) : status === 'queued' ? whyQueued(task) : problem,
    reply === null && ringNote,
    sentAt === null && 'This file answers no task.',
    status === 'missing' &&
      'It was delivered, but its file has gone with no reply. Send a new task.',
    replyBytes !== null && `The reply is cut: the file at path has all ${replyBytes} bytes.`,
    (reply?.length ?? 0) > room && 'Ask for this taskId alone to see more of it.',
  ]
  return remarks.filter(Boolean).join(' ') || undefined
}

function staleness(computers: readonly Computer[], isFresh: boolean): string | undefined {
  const away = computers
    .filter(({ online }) => !online)
    .map(({ name, lastSeenAt = 'never' }) => `"${name}" is away (last seen: ${lastSeenAt}).`)
  if (away.length > 0) return `${away.join(' ')} Anything written there since is not here yet.`
  return isFresh ? undefined : 'The outboxes are still being read, so a reply may not be here yet.'
}
