import querystring from 'node:querystring'
import { codeOf } from '../../protocol/errors.js'
import { cutText } from '../../protocol/text.js'

const TIMEOUT_MS = 10_000
const MAX_ANSWER_BYTES = 16 * 1024
/** With these, no connection was made, so the request cannot have arrived. */
const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|SSL/

/** For a 429 that names no time. The back-off lengthens it if more follow. */
const RATE_LIMIT_REST_MS = 5000
const REASON_CHARS = 160

type Body = string | Uint8Array<ArrayBuffer>

export type Posted =
  | {
      answered: true
      status: number
      retryAfterMs: number | undefined
      body: string
      /** What the body gives as the cause of a refusal: one line, which is safe to show. */
      reason: string | undefined
    }
  | { answered: false; maybeArrived: boolean; cause: string }

/** A webhook. Its URL is a secret, so nothing that comes out of here quotes it. */
export class Webhook {
  readonly #url: URL
  readonly #headers: Record<string, string> = {}
  /** What a service may quote back. */
  readonly #secrets: string[]

  /** `label` is the URL's place in the config. */
  constructor(label: string, url: string, key?: string) {
    if (!URL.canParse(url)) throw new Error(`${label} is not a valid URL.`)
    this.#url = new URL(url)
    const { username, password, pathname, search } = this.#url
    if (username || password) {
      // Unlike decodeURIComponent, this takes a lone % for itself.
      const login = Buffer.from(querystring.unescape(`${username}:${password}`))
      this.#headers.authorization = `Basic ${login.toString('base64')}`
      this.#url.username = this.#url.password = ''
    }
    if (key) this.#headers.authorization = `Bearer ${key}`
    const credential = this.#headers.authorization?.split(' ')[1]
    const names = [...pathname.split('/'), ...this.#url.searchParams.values()].filter(isUnguessable)
    this.#secrets = [this.#url.href, pathname, search, key, credential, password, ...names].filter(
      (secret): secret is string => secret !== undefined && secret.length > 1,
    )
  }

  /** For an outbox: throws unless the webhook accepts it. The error of a refusal has its `status`. */
  async deliver(body: Body, headers: Record<string, string>, stop: AbortSignal): Promise<void> {
    // A 2xx is the whole answer, and a body that stalls after it must not cause a second delivery.
    const posted = await this.#post(body, headers, stop, (response) => !response.ok)
    if (!posted.answered) throw new Error(posted.cause)
    const { status, reason } = posted
    if (status < 300) return
    const retryAfterMs = posted.retryAfterMs ?? (status === 429 ? RATE_LIMIT_REST_MS : undefined)
    const message = reason === undefined ? `HTTP ${status}` : `HTTP ${status}: ${reason}`
    throw Object.assign(new Error(message), { status, retryAfterMs })
  }

  /** Once, with no retry and no redirect. */
  post(body: Body, headers: Record<string, string>, stop: AbortSignal): Promise<Posted> {
    return this.#post(body, headers, stop, () => true)
  }

  async #post(
    body: Body,
    headers: Record<string, string>,
    stop: AbortSignal,
    wantsBody: (response: Response) => boolean,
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
      let answer = ''
      if (wantsBody(response)) answer = await startOf(response)
      else await response.body?.cancel()
      return {
        answered: true,
        status: response.status,
        retryAfterMs: askedRestMs(response.headers),
        body: answer,
        reason: this.#quote(reasonIn(answer)),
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

  #quote(text: string): string | undefined {
    const hidden = this.#secrets.reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text)
    return cutText(hidden.replace(/[\p{Cc}\s]+/gu, ' ').trim(), REASON_CHARS) || undefined
  }
}

/** A shorter part of a URL is more likely a word such as `api`, which a reason may well use. */
function isUnguessable(part: string): boolean {
  return part.length >= 8
}

/** `Retry-After` is seconds or a date. A date is by the service's clock, which may not agree with ours. */
function askedRestMs(headers: Headers): number | undefined {
  const asked = headers.get('retry-after') ?? ''
  const now = Date.parse(headers.get('date') ?? '') || Date.now()
  const restMs = /^[\d.]+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - now
  return restMs > 0 ? restMs : undefined
}

/** A service gives its reason in a field of JSON, or as plain text. A page of HTML is a proxy's. */
function reasonIn(body: string): string {
  try {
    const { error, message, reason } = JSON.parse(body) as Record<string, unknown>
    return [error, message, reason].find((field) => typeof field === 'string') ?? ''
  } catch {
    return /^\s*[<{]/.test(body) ? '' : body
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
