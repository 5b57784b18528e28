import querystring from 'node:querystring'
import { codeOf } from '../protocol/errors.js'

const TIMEOUT_MS = 10_000
const MAX_ANSWER_BYTES = 16 * 1024
/** With these, no connection was made, so the request cannot have arrived. */
const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|SSL/

export type Posted =
  | { answered: true; status: number; retryAfterMs: number | undefined; body: string }
  | { answered: false; maybeArrived: boolean; cause: string }

/** A webhook. Its URL is a secret, so nothing that comes out of here quotes it. */
export class Webhook {
  readonly #url: URL
  readonly #headers: Record<string, string> = {}

  /** `label` is the URL's place in the config. */
  constructor(label: string, url: string, key?: string) {
    if (!URL.canParse(url)) throw new Error(`${label} is not a valid URL.`)
    this.#url = new URL(url)
    const { username, password } = this.#url
    if (username || password) {
      // Unlike decodeURIComponent, this takes a lone % for itself.
      const login = Buffer.from(querystring.unescape(`${username}:${password}`))
      this.#headers.authorization = `Basic ${login.toString('base64')}`
      this.#url.username = this.#url.password = ''
    }
    if (key) this.#headers.authorization = `Bearer ${key}`
  }

  /** For an outbox: throws unless the webhook accepts it. */
  async deliver(
    body: string | Uint8Array,
    headers: Record<string, string>,
    stop: AbortSignal,
  ): Promise<void> {
    const posted = await this.post(body, headers, stop)
    if (!posted.answered) throw new Error(posted.cause)
    const { status, retryAfterMs } = posted
    if (status >= 300) throw Object.assign(new Error(`HTTP ${status}`), { retryAfterMs })
  }

  /** Once, with no retry and no redirect. */
  async post(
    body: string | Uint8Array,
    headers: Record<string, string>,
    stop: AbortSignal,
  ): Promise<Posted> {
    const limit = new AbortController()
    const abort = () => limit.abort()
    const timer = setTimeout(abort, TIMEOUT_MS)
    stop.addEventListener('abort', abort)
    try {
      const response = await fetch(this.#url, {
        method: 'POST',
        headers: { ...headers, ...this.#headers },
        body,
        redirect: 'manual',
        signal: limit.signal,
      })
      const retryAfterMs = Number(response.headers.get('retry-after')) * 1000 || undefined
      return {
        answered: true,
        status: response.status,
        retryAfterMs,
        body: await startOf(response),
      }
    } catch (error) {
      const code = error instanceof Error ? codeOf(error.cause) : undefined
      const cause = limit.signal.aborted ? 'no answer in time' : (code ?? 'the connection failed')
      return { answered: false, maybeArrived: !NEVER_SENT.test(cause), cause }
    } finally {
      clearTimeout(timer)
      stop.removeEventListener('abort', abort)
    }
  }
}

async function startOf({ body }: Response): Promise<string> {
  let start = Buffer.alloc(0)
  for await (const chunk of body ?? []) {
    start = Buffer.concat([start, chunk])
    if (start.length > MAX_ANSWER_BYTES) break
  }
  return start.toString()
}
