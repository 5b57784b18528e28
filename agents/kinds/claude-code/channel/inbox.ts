// The inbox says nothing back, and drops a message without a word, so only the log can confirm one.
import { GangwayError } from 'gangway-mcp/program'
import { until } from '../../../channels/index.js'
import { exchange } from './hooks.js'
import type { SessionLog } from './log.js'
import type { Status } from './status.js'

const CONFIRM_MS = 5000

/** Resolves to whether it was seen to arrive. */
export async function post(
  { inbox = '', sessionId }: Status,
  text: string,
  readLog: () => Promise<SessionLog | undefined>,
): Promise<boolean> {
  const enqueued = async () => (await readLog())?.enqueued ?? []
  const earlier = await enqueued()
  // It also drops a text that is the same as the one before.
  const last = earlier.findLast((each) => each.text.trimEnd() === text.trimEnd())
  const content = last?.text === text ? `${text}\n` : text
  const line = { type: 'user', session_id: sessionId, message: { role: 'user', content } }
  await exchange(inbox, `${JSON.stringify(line)}\n`).catch((error: unknown) => {
    if (error instanceof Error && 'syscall' in error && error.syscall === 'connect')
      throw notSent('its inbox cannot be reached')
  })
  const isNew = (each: { text: string }) => each.text === content && !earlier.includes(each)
  return (await until(async () => (await enqueued()).some(isNew), CONFIRM_MS)) ?? false
}

export function notSent(why: string): GangwayError {
  return new GangwayError(
    'NO_CHANNEL',
    `Nothing was sent: ${why}.`,
    'The owner can type in its own terminal.',
  )
}
