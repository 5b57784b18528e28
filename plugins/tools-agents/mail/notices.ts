import type { FastifyInstance } from 'fastify'
import { cutDown, maskStart, oneLine, withMark } from 'gangway-mcp/agents'
import { isTroubled, type Task } from './task.js'

const SUMMARY_CHARS = 200
const TEXT_CHARS = 8000

/** Call it in the transaction that stores the reply. */
export function announceReply(app: FastifyInstance, task: Task): void {
  const { taskId, agent, agentId, computer, status, repliedAt } = task
  const reply = maskStart(task.reply ?? '', TEXT_CHARS, app.gangway.mask)
  app.gangway.events.emit({
    type: 'task.replied',
    summary: `${agent}: ${status} (${taskId}). ${oneLine(reply, SUMMARY_CHARS)}`.trim(),
    taskId,
    agent,
    agentId,
    computer,
    status,
    repliedAt,
    text: withMark(cutDown(reply, TEXT_CHARS)),
    url: app.hasDecorator('board') ? app.board.tasksUrl({ computer, agentId }) : undefined,
    audience: { tool: 'agent_replies' },
    raisesNeed: isTroubled(task),
  })
}
