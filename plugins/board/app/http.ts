// The browser's way to the gateway: its session, and tool calls as the owner.
import { CALL_PATH, type Failure, type Outcome } from '../protocol.js'
import { CallError, type Host } from './host.js'
import { Store } from './store.js'

const SESSION_KEY = 'session-key'
const CALL_DEADLINE_MS = 180_000

const NO_ANSWER: Failure = {
  code: 'OUTCOME_UNKNOWN',
  problem: 'The gateway did not answer.',
  fix: 'If this was meant to change something, it may or may not have. Look before you try again.',
}

const TOO_LONG: Failure = {
  code: 'INVALID_ARGUMENTS',
  problem: 'That is too long, so it was not sent.',
  fix: 'Attach it as a file.',
}

/** Turns true when the gateway says that this browser has no session. */
export const signedOut = new Store(false)

export async function request<Reply>(
  method: string,
  path: string,
  body?: object,
  signal = AbortSignal.timeout(CALL_DEADLINE_MS),
): Promise<Reply> {
  const headers = {
    'x-gangway-board': localStorage.getItem(SESSION_KEY) ?? '1',
    ...(body && { 'content-type': 'application/json' }),
  }
  const noAnswer = (): never => {
    throw new CallError(NO_ANSWER)
  }
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal }).catch(
    noAnswer,
  )
  if (response.status === 401) signedOut.set(true)
  if (response.status === 413) throw new CallError(TOO_LONG)
  // What is not JSON comes from a proxy that could not reach the gateway.
  const reply: unknown = await response.json().catch(noAnswer)
  if (!response.ok) throw new CallError(refusal(reply))
  return reply as Reply
}

/** The reason in the body of a reply that is not a 2xx. */
export function refusal(body: unknown): Failure {
  const { code, message } = body as { code?: string; message?: string }
  return { code: code ?? 'FAILED', problem: message ?? 'It was refused.', fix: '' }
}

export const call: Host['call'] = async (tool, input) => {
  const outcome = await request<Outcome>('POST', CALL_PATH, { tool, input })
  if ('error' in outcome) throw new CallError(outcome.error)
  return outcome.result as never
}

export async function signIn(secret: string): Promise<void> {
  const { key } = await request<{ key?: string }>('POST', '/session', { secret })
  if (key) localStorage.setItem(SESSION_KEY, key)
}

export async function signOut(): Promise<void> {
  await request('DELETE', '/session')
  localStorage.clear()
  signedOut.set(true)
}
