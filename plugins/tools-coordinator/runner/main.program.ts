// Runs detached on the computer, so that a turn needs neither the link nor the gateway. Its one
// argument is a conversation's mailbox. It is started by name, so no two ever share one.

import { watch } from 'node:fs'
import { Conversation } from './conversation.js'
import { MailboxFolder } from './mailbox-folder.js'
import { nextTurn } from './turn.js'

const IDLE_MS = 15 * 60_000
const IDLE_IF_UNRESTORABLE_MS = 24 * 3_600_000
const POLL_MS = 1000

const INTERRUPTED =
  'The Coordinator was stopped during this turn, perhaps by a restart of the computer. ' +
  'It may have acted on the message, which was not sent again. Ask it what it did.'

async function serve(mailbox: MailboxFolder, conversation: Conversation): Promise<void> {
  for (const handle of mailbox.begun())
    mailbox.answer(handle, { status: 'failed', error: INTERRUPTED })

  const nextChange = watchFolder(mailbox.path)
  let lastTurnAt = Date.now()
  let wasBusy = false
  while (mailbox.exists) {
    const waiting = mailbox.waiting()
    if (waiting.length > 0) {
      // Only messages that had to queue share a turn. The one that found the agent free has its own.
      await conversation.deliver(wasBusy ? nextTurn(waiting) : waiting.slice(0, 1))
      lastTurnAt = Date.now()
    } else {
      const idleLimit = conversation.livesOnlyInMemory ? IDLE_IF_UNRESTORABLE_MS : IDLE_MS
      // A letter that lands just now is safe: the gateway starts another runner for it.
      if (Date.now() - lastTurnAt > idleLimit) return
      await nextChange()
    }
    wasBusy = waiting.length > 0
  }
}

/** Gives a function that waits until the folder changes, or for a poll's length. */
function watchFolder(path: string): () => Promise<void> {
  let wake = (): void => undefined
  try {
    watch(path, () => wake()).on('error', () => undefined)
  } catch {
    // The system is out of watches, and polling is enough.
  }
  return () =>
    new Promise((resolve) => {
      wake = resolve
      setTimeout(resolve, POLL_MS)
    })
}

async function main(folder: string): Promise<void> {
  const mailbox = new MailboxFolder(folder)
  const conversation = new Conversation(mailbox)
  try {
    await serve(mailbox, conversation)
  } catch (error) {
    console.error(String(error))
  } finally {
    await conversation.stop()
  }
}

void main(process.argv[2] ?? '').finally(() => process.exit())
