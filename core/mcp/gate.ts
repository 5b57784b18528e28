import type { FastifyReply, FastifyRequest } from 'fastify'
import type { AuditEvent, AuditLog } from '../audit/log.js'
import type { Principal } from '../auth/caller.js'
import type { Grants, Verdict } from '../auth/grants.js'
import type { Publication } from '../auth/publication.js'
import { RateLimit } from '../auth/rate-limit.js'
import { answersTo } from '../config/address.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import { resourceOf, signInChallenge } from '../oauth/metadata.js'

const GUESSES_PER_MINUTE = 20

/** Lets a request in only with a valid token. It goes by the headers, so a stranger's body is never read. */
export class Gate {
  readonly #guesses = new RateLimit(GUESSES_PER_MINUTE, 60_000)

  constructor(
    private readonly core: {
      config: Config
      grants: Grants
      audit: AuditLog
      publication: Publication
    },
    private readonly offersSignIn: boolean,
  ) {}

  /** Returns who is calling, or sends the refusal and returns nothing. */
  admit(request: FastifyRequest, reply: FastifyReply): Principal | undefined {
    const { config, publication } = this.core
    const { host, origin } = request.headers
    const remote = publication.carried(request)
    // Through a relay, the host name is the relay's business.
    const foreign =
      (remote ? undefined : checkHost(config, host)) ?? checkOrigin(config, request.headers)
    if (foreign) {
      const address = publication.sender(request)
      this.#record(request, { arguments: { address, host, origin }, outcome: foreign.code })
      refuse(reply, 403, foreign)
    } else if (allowCors(request, reply)) {
      void reply.code(204).send()
    } else if (remote && !publication.wanted) {
      const fix = 'Its owner can bring it back with `gangway token create --remote`.'
      refuse(reply, 503, new GangwayError('GATEWAY_OFFLINE', 'This gateway is offline.', fix))
    } else {
      return this.#authenticate(request, reply)
    }
    return undefined
  }

  #authenticate(request: FastifyRequest, reply: FastifyReply): Principal | undefined {
    const { config, grants, publication } = this.core
    const route = { remote: publication.carried(request), resource: resourceOf(config.publicUrl) }
    const [, token] = /^Bearer +(\S+) *$/i.exec(request.headers.authorization ?? '') ?? []
    const verdict: Verdict =
      token === undefined
        ? { valid: false, reason: 'The request has no bearer token.' }
        : grants.verify(token, route)
    // The token is judged before the rate limit, so no flood of guesses can lock out a valid one.
    if (verdict.valid) return verdict.principal

    const address = publication.sender(request)
    // Clients learn to sign in or refresh from a 401, so only guesses are ever denied one.
    const isGuess = token !== undefined && verdict.account === undefined
    const waitMs = isGuess ? this.#guesses.take(address) : 0
    if (waitMs > 0) {
      const seconds = Math.ceil(waitMs / 1000)
      const error = new GangwayError('RATE_LIMITED', 'Too many wrong tokens.', `Wait ${seconds} s.`)
      refuse(reply.header('retry-after', seconds), 429, error)
      return undefined
    }

    const { grantId, account, reason } = verdict
    this.#record(request, {
      grantId,
      account,
      arguments: { address, reason },
      outcome: 'UNAUTHORIZED',
    })
    const details = [
      ...(token === undefined ? [] : ['error="invalid_token"']),
      ...(this.offersSignIn ? signInChallenge(config.publicUrl) : []),
    ]
    const challenge = `Bearer ${details.join(', ')}`.trim()
    const fix = `${this.offersSignIn ? 'Sign in, or make' : 'Make'} one with \`gangway token create\`.`
    const error = new GangwayError('UNAUTHORIZED', reason, fix)
    refuse(reply.header('www-authenticate', challenge), 401, error)
    return undefined
  }

  #record(request: FastifyRequest, event: AuditEvent): void {
    try {
      this.core.audit.recordStranger(event)
    } catch (error) {
      request.log.error({ err: error }, 'the audit log could not be written')
    }
  }
}

/** Refuses a request before it reaches the protocol, in a form that MCP clients can show. */
export function refuse(
  reply: FastifyReply,
  status: number,
  error: GangwayError,
  code = -32_000,
): void {
  void reply
    .code(status)
    .send({ jsonrpc: '2.0', id: null, error: { code, message: error.toString() } })
}

/** Refuses a name that is not ours, which is how a web page reaches loopback by DNS rebinding. */
function checkHost(config: Config, host: string | undefined): GangwayError | undefined {
  if (answersTo(config, host)) return undefined
  const fix = 'Use the gateway’s publicUrl, or add this name to allowedHosts.'
  return new GangwayError('FORBIDDEN', 'The gateway does not answer to this host name.', fix)
}

/** Refuses a call from another site's page. Programs send no Origin, and pass. */
function checkOrigin(
  config: Config,
  { origin, host }: { origin?: string; host?: string },
): GangwayError | undefined {
  if (origin === undefined || URL.parse(origin)?.host === host) return undefined
  const allowed = [config.publicUrl, ...config.settings.allowedOrigins]
  if (allowed.some((each) => URL.parse(each)?.origin === origin)) return undefined
  const fix = 'If the page is yours, add its origin to allowedOrigins.'
  return new GangwayError('FORBIDDEN', 'Pages from this origin may not call the gateway.', fix)
}

/** Lets a page whose origin has passed read the reply. Returns whether this is only its preflight. */
function allowCors({ method, headers }: FastifyRequest, { raw }: FastifyReply): boolean {
  if (headers.origin === undefined) return false
  // On the raw response, because a hijacked reply loses Fastify's headers.
  raw.setHeader('access-control-allow-origin', headers.origin)
  raw.setHeader('access-control-expose-headers', 'www-authenticate, retry-after, mcp-session-id')
  raw.setHeader('vary', 'origin')
  if (method !== 'OPTIONS') return false
  raw.setHeader('access-control-allow-headers', 'authorization, *')
  return true
}
