import type { IncomingMessage, ServerResponse } from 'node:http'
import { MAX_REQUEST_BYTES } from '../limits.js'
import { GangwayError } from '../../protocol/errors.js'

const MAX_NESTING = 64
const MAX_VALUES = 50_000
/** A body of up to this size is read at once. A larger one takes its turn. */
const SMALL_BYTES = 64 * 1024
/** A body is held several times over, as bytes, text and arguments, until its call ends. */
const BUDGET_BYTES = 3 * MAX_REQUEST_BYTES
const BUDGET_BYTES_PER_TOKEN = 2 * MAX_REQUEST_BYTES
/** Clients give up if they hear nothing for 60 s. */
const MAX_QUEUE_MS = 50_000

/** A refusal of a request's body, with its HTTP status. */
export class BodyError extends GangwayError {
  constructor(
    readonly statusCode: number,
    ...error: ConstructorParameters<typeof GangwayError>
  ) {
    super(...error)
  }
}

export function notMcp(statusCode = 400): BodyError {
  const fix = `POST one JSON-RPC message as application/json, nested at most ${MAX_NESTING} deep.`
  return new BodyError(statusCode, 'INVALID_ARGUMENTS', 'This is not an MCP request.', fix)
}

interface Claim {
  callerId: string
  bytes: number
  grant: () => void
}

/** Reads requests' bodies within a budget of memory. One that has to wait stays in its socket. */
export class BodyReader {
  readonly #waiting = new Set<Claim>()
  readonly #granted = new Set<Claim>()

  /** The body's share of the budget is returned when `response` closes. */
  async read(
    callerId: string,
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<string> {
    const declared = Number(request.headers['content-length'] ?? MAX_REQUEST_BYTES)
    if (declared > MAX_REQUEST_BYTES) throw tooLarge()
    const chunks: Buffer[] = []
    let size = 0
    await new Promise((resolve, reject) => {
      const take = (chunk: Buffer): void => {
        const wasSmall = size <= SMALL_BYTES
        size += chunk.length
        if (size > MAX_REQUEST_BYTES) return reject(tooLarge())
        chunks.push(chunk)
        if (!wasSmall || size <= SMALL_BYTES) return
        request.pause()
        void this.#claim(callerId, declared, response)
          .catch(reject)
          .finally(() => request.resume())
      }
      request
        .on('data', take)
        .on('end', resolve)
        .on('error', () => reject(notMcp()))
    }).finally(() => request.removeAllListeners('data'))
    const body = Buffer.concat(chunks.splice(0))
    checkShape(body)
    return body.toString()
  }

  #claim(callerId: string, bytes: number, response: ServerResponse): Promise<void> {
    return new Promise((resolve, reject) => {
      if (response.destroyed) return reject(notMcp())
      const deadline = setTimeout(() => reject(crowdedOut()), MAX_QUEUE_MS)
      const claim = { callerId, bytes, grant: resolve }
      response.once('close', () => {
        clearTimeout(deadline)
        this.#waiting.delete(claim)
        this.#granted.delete(claim)
        this.#grantWhatFits()
      })
      this.#waiting.add(claim)
      this.#grantWhatFits()
    })
  }

  #grantWhatFits(): void {
    const total = (claims: Claim[]) => claims.reduce((sum, { bytes }) => sum + bytes, 0)
    const heldBy = ({ callerId }: Claim) =>
      total([...this.#granted].filter((each) => each.callerId === callerId))
    // Whoever holds least goes first, so one token's long queue does not keep another waiting.
    for (const claim of [...this.#waiting].sort((a, b) => heldBy(a) - heldBy(b))) {
      if (total([...this.#granted, claim]) > BUDGET_BYTES) continue
      if (heldBy(claim) + claim.bytes > BUDGET_BYTES_PER_TOKEN) continue
      this.#waiting.delete(claim)
      this.#granted.add(claim)
      claim.grant()
    }
  }
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\,[]{}')

/** Refuses JSON that is too deep or has too many values, before parsing it can hold up other calls. */
export function checkShape(json: Buffer): void {
  let depth = 0
  let values = 0
  let inString = false
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]
    if (inString) {
      if (byte === BACKSLASH) at++
      else if (byte === QUOTE) inString = false
    } else if (byte === QUOTE) {
      inString = true
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      depth--
    } else if (byte === OPEN_LIST || byte === OPEN_OBJECT || byte === COMMA) {
      if (byte !== COMMA && ++depth > MAX_NESTING) throw notMcp()
      if (++values > MAX_VALUES) throw tooMany()
    }
  }
}

function tooLarge(): BodyError {
  const fix = 'Send a large file in parts, with ifExists set to append.'
  return new BodyError(413, 'TOO_LARGE', 'A request may be at most 8 MiB.', fix)
}

function tooMany(): BodyError {
  const problem = `A request may hold at most ${MAX_VALUES} keys and list items.`
  return new BodyError(413, 'TOO_LARGE', problem, 'Send less at a time.')
}

function crowdedOut(): BodyError {
  const problem = `This large request waited ${MAX_QUEUE_MS / 1000} s for others to end, and did not run.`
  return new BodyError(429, 'RATE_LIMITED', problem, 'Send fewer large requests at once.')
}
