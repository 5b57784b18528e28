import { defineTool, MAX_WAIT_MS, Type, type Tool } from 'gangway-mcp/plugin'
import type { Coordinators } from './coordinators.js'
import { ALL } from './projects.js'

const MAX_MESSAGE_CHARS = 100_000
const MAX_TIMEOUT_MS = 300_000

const Reply = Type.Object({
  handle: Type.String(),
  computer: Type.String(),
  status: Type.Enum(['pending', 'done', 'failed']),
  reply: Type.Optional(Type.String()),
  error: Type.Optional(Type.String()),
  sharedTurn: Type.Optional(
    Type.Boolean({ description: 'The reply also answers other messages.' }),
  ),
  note: Type.Optional(Type.String()),
  nextOffset: Type.Optional(
    Type.Integer({ description: 'For get_coordinator_reply, to read on.' }),
  ),
  replyLength: Type.Optional(Type.Integer()),
})

export function coordinatorTools(coordinators: Coordinators): Tool[] {
  const listCoordinators = defineTool({
    name: 'list_coordinators',
    title: 'List the Coordinators',
    description:
      'Lists the Coordinators that ask_coordinator can reach: one for all projects, then one for each open tab. ' +
      'Also gives the handles of your latest messages, in case a reply was lost.',
    effect: 'read',
    input: Type.Object({ cursor: Type.Optional(Type.String({ pattern: '^\\d{1,9}$' })) }),
    output: Type.Object({
      enabled: Type.Boolean(),
      coordinators: Type.Array(
        Type.Object({ project: Type.String(), title: Type.String(), folder: Type.String() }),
      ),
      total: Type.Optional(Type.Integer()),
      nextCursor: Type.Optional(Type.String()),
      recent: Type.Optional(
        Type.Array(
          Type.Object({
            handle: Type.String(),
            project: Type.String(),
            askedAt: Type.String(),
            answered: Type.Boolean(),
          }),
        ),
      ),
    }),
    run: ({ cursor }, context) => coordinators.list(Number(cursor ?? 0), context),
  })

  const askCoordinator = defineTool({
    name: 'ask_coordinator',
    title: 'Ask a Coordinator',
    description:
      'Sends a message to a Coordinator: an agent on the computer that remembers the conversation, and can start, direct and close coding agents. ' +
      'If it is busy the message queues. If status is pending, do not ask again: the turn goes on, and get_coordinator_reply fetches the reply. ' +
      'At most 10 messages a minute.',
    effect: 'message',
    // A tab's id may lead to any computer.
    allComputers: true,
    input: Type.Object({
      message: Type.String({ minLength: 1, maxLength: MAX_MESSAGE_CHARS }),
      project: Type.String({
        maxLength: 4096,
        default: ALL,
        description:
          'all (on the default computer, unless one is named), or a tab’s id, title or folder.',
      }),
      wait: Type.Boolean({ default: true }),
      timeoutMs: Type.Integer({
        minimum: 0,
        maximum: MAX_TIMEOUT_MS,
        default: 30_000,
        description: 'Ends only the wait.',
      }),
    }),
    output: Reply,
    deadlineMs: ({ timeoutMs }) => timeoutMs + MAX_WAIT_MS,
    run: ({ message, project, wait, timeoutMs }, context) =>
      coordinators.ask({ message, project, waitMs: wait ? timeoutMs : 0 }, context),
  })

  const getCoordinatorReply = defineTool({
    name: 'get_coordinator_reply',
    title: 'Get a Coordinator’s reply',
    description:
      'Gives the status and reply of a message that you sent with ask_coordinator. It can be read again and again.',
    effect: 'read',
    input: Type.Object({
      handle: Type.String({ minLength: 1, maxLength: 200 }),
      waitMs: Type.Integer({ minimum: 0, maximum: MAX_WAIT_MS, default: 0 }),
      offset: Type.Integer({ minimum: 0, default: 0, description: 'A nextOffset.' }),
    }),
    output: Reply,
    run: (input, context) => coordinators.reply(input, context),
  })

  return [listCoordinators, askCoordinator, getCoordinatorReply]
}
