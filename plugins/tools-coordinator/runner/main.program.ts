// Runs detached on the computer, so that a turn needs neither the link nor the gateway. Its arguments
// are a conversation's mailbox and the path of bridge/server.program. It is started by name, so no two
// ever share a mailbox.

import { watch } from 'node:fs'
import { Loop } from 'gangway-mcp/loop'
import { DAY_MS, MINUTE_MS } from 'gangway-mcp/time-units'
import { SERVER_NAME } from '../bridge/protocol.js'
import { Conversation } from './conversation.js'
import { MailboxFolder } from './mailbox-folder.js'
import { nextTurn } from './turn.js'

const IDLE_MS = 15 * MINUTE_MS
const IDLE_IF_UNRESTORABLE_MS = DAY_MS
const POLL_MS = 1000

const INTERRUPTED =
  'The Coordinator was stopped during this turn, perhaps by a restart of the computer. ' +
  'It may have acted on the message, which was not sent again. Ask it what it did.'

async function serve(mailbox: MailboxFolder, conversation: Conversation): Promise<void> {
  for (const handle of mailbox.begun())
    mailbox.answer(handle, { status: 'failed', error: INTERRUPTED })

  let lastTurnAt = performance.now()
  let wasBusy = false
  const isIdleTooLong = () =>
    performance.now() - lastTurnAt >
    (conversation.livesOnlyInMemory ? IDLE_IF_UNRESTORABLE_MS : IDLE_MS)
  const loop: Loop = new Loop({
    async run() {
      if (!mailbox.exists) return void loop.stop()
      const waiting = mailbox.waiting()
      // Only messages that had to queue share a turn. The one that found the agent free has its own.
      const turn = wasBusy ? nextTurn(waiting) : waiting.slice(0, 1)
      wasBusy = waiting.length > 0
      if (wasBusy) {
        await conversation.deliver(turn)
        lastTurnAt = performance.now()
        return 0
      }
      // A letter that lands just now is safe: the gateway starts another runner for it.
      if (isIdleTooLong()) void loop.stop()
      return POLL_MS
    },
  })
  try {
    watch(mailbox.path, () => loop.wake()).on('error', () => undefined)
  } catch {
    // The system is out of watches, and polling is enough.
  }
  await loop.startUntilFailure()
}

async function main([folder = '', toolServer = '']: string[]): Promise<void> {
  const mailbox = new MailboxFolder(folder)
  const server = {
    name: SERVER_NAME,
    command: process.execPath,
    args: [toolServer, folder],
    env: [],
  }
  const conversation = new Conversation(mailbox, server)
  try {
    await serve(mailbox, conversation)
  } catch (error) {
    console.error(String(error))
  } finally {
    await conversation.stop()
  }
}

void main(process.argv.slice(2)).finally(() => process.exit())
