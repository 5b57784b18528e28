import AsyncLock from 'async-lock'
import { defineTool, GangwayError, Type } from 'gangway-mcp/plugin'
import { deliver } from '../messages/delivery.js'
import type { Receipts } from '../messages/receipts.js'
import type { Terminals } from '../terminals.js'
import { PaneId } from './fields.js'

const MOST_WAITING = 20
/** Leaves a message time to be delivered within its call. */
const LONGEST_WAIT_MS = 30_000

export function sendMessage(terminals: Terminals, receipts: Receipts) {
  const locks = new AsyncLock({ maxPending: MOST_WAITING - 1, timeout: LONGEST_WAIT_MS })
  return defineTool({
    name: 'send_message',
    title: 'Message an agent',
    description:
      'Sends a message, under your name, to the coding agent in a pane. A working agent queues it. ' +
      'It refuses a shell, a question dialog and a person’s draft, and runs no slash commands. ' +
      'Pass the returned after to wait_for_pane for the answer. If unconfirmed, read the pane before you resend.',
    effect: 'message',
    input: Type.Object({
      paneId: PaneId,
      message: Type.String({ minLength: 1, maxLength: 100_000 }),
    }),
    output: Type.Object({
      delivery: Type.Enum(['submitted', 'queued', 'unconfirmed']),
      after: Type.String(),
      detail: Type.Optional(Type.String()),
    }),
    async run({ paneId, message }, context) {
      const observer = terminals.observer(terminals.computerOf(paneId, context))
      let hadLock = false
      const { receipt, ...outcome } = await locks
        .acquire(paneId, () => {
          hadLock = true
          return deliver(observer, paneId, message, context.caller)
        })
        .catch((error: unknown) => {
          if (hadLock) throw error
          const problem = 'Nothing was sent: too many messages are waiting for this pane.'
          throw new GangwayError('RATE_LIMITED', problem, 'Send it again when they have gone.')
        })
      return { ...outcome, after: receipts.keep(receipt) }
    },
  })
}
