import type { FastifyReply, FastifyRequest } from 'fastify'
import type { AuditEvent, AuditLog } from '../audit/log.js'
import type { Principal } from '../auth/caller.js'
import type { Grants, Verdict } from '../auth/grants.js'
import type { Publication } from '../auth/publication.js'
import { RateLimit } from '../auth/rate-limit.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../protocol/errors.js'
import { resourceOf, signInChallenge } from '../oauth/metadata.js'
import { refuse } from './refuse.js'

const GUESSES_PER_MINUTE = 20

/** Lets a request in only with a valid token. */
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

  /** Refuses a request whose Host or Origin is foreign, whatever its token. */
  turnAway(request: FastifyRequest, reply: FastifyReply, error: GangwayError): void {
    const { host, origin } = request.headers
    const address = this.core.publication.sender(request)
    this.#record(request, { arguments: { address, host, origin }, outcome: error.code })
    refuse(reply, 403, error)
  }

  #record(request: FastifyRequest, event: AuditEvent): void {
    try {
      this.core.audit.recordStranger(event)
    } catch (error) {
      request.log.error({ err: error }, 'the audit log could not be written')
    }
  }
}
