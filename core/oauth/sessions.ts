import type { FastifyRequest } from 'fastify'
import type { AuditLog } from '../audit/log.js'
import type { Caller } from '../auth/caller.js'
import { BOARD, type Grants } from '../auth/grants.js'
import type { Publication } from '../auth/publication.js'
import { answersTo } from '../config/address.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../../protocol/errors.js'
import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'

/** The plugin that signs the owner's browsers in. A gateway has one at most. */
export interface SessionProvider {
  /** A URL that signs one browser in, within 15 minutes, as an account that the gateway vouches for. */
  invite(account: string): string
  /** The session's token that a request carries. It must throw for another origin's page. */
  tokenOf(request: FastifyRequest): string
}

/** What a provider gets. A session is a grant with the owner's rights, whose token does not open `/mcp`. */
export interface SessionGrants {
  /** Tells this gateway from others on the same host. */
  readonly gatewayId: string
  /** Whether `/session/google` is there. It ends at the provider's `invite`. */
  readonly offersGoogle: boolean
  /** Returns a new session's token. With no account, it only records the failed attempt. */
  open(request: FastifyRequest, account: string | undefined, lifeMs: number): string | undefined
  /** The owner, if the request belongs to a live session. It throws for another host name. */
  find(request: FastifyRequest): Caller | undefined
  extend(request: FastifyRequest, lifeMs: number): void
  end(request: FastifyRequest): void
}

/** Core's part in the owner's sessions: their grants and their audit. Links and cookies are the provider's. */
export class Sessions implements SessionGrants {
  provider: SessionProvider | undefined
  offersGoogle = false
  readonly gatewayId

  constructor(
    private readonly core: {
      config: Config
      store: Store
      grants: Grants
      audit: AuditLog
      publication: Publication
    },
  ) {
    this.gatewayId = core.store.gatewayId
  }

  provide(provider: SessionProvider): SessionGrants {
    if (this.provider) throw new Error('another plugin already provides sessions')
    this.provider = provider
    if (this.core.config.publicUrl.startsWith('https:')) this.core.publication.carriesSignIn = true
    return this
  }

  open(request: FastifyRequest, account: string | undefined, lifeMs: number): string | undefined {
    const { grants, audit, publication } = this.core
    const address = publication.sender(request)
    const entry = { client: BOARD, tool: 'sign-in', arguments: { address } }
    if (account === undefined) {
      audit.recordStranger({ ...entry, outcome: 'UNAUTHORIZED' })
      return undefined
    }
    const { id: grantId, token } = grants.create({
      name: account,
      scope: 'control',
      remote: publication.carried(request),
      expiresAt: fromNow(lifeMs),
      signIn: { clientId: BOARD, client: BOARD, resource: BOARD },
    })
    audit.record({ ...entry, grantId, account, outcome: 'ok' })
    return token
  }

  find(request: FastifyRequest): Caller | undefined {
    const { config, grants, publication } = this.core
    if (!answersTo(config, request.headers.host)) {
      const fix = 'Use the gateway’s publicUrl, or add this name to allowedHosts.'
      throw refusal(403, 'The gateway does not answer to this host name.', fix)
    }
    if (!this.provider) return undefined
    const route = { remote: publication.carried(request), resource: BOARD }
    const verdict = grants.verify(this.provider.tokenOf(request), route)
    return verdict.valid ? verdict.principal : undefined
  }

  require(request: FastifyRequest): Caller {
    const owner = this.find(request)
    if (owner) return owner
    throw refusal(401, 'This browser is not signed in.', 'Run `gangway board` for a link.')
  }

  extend(request: FastifyRequest, lifeMs: number): void {
    this.core.grants.extend(this.require(request).id, fromNow(lifeMs))
  }

  end(request: FastifyRequest): void {
    const { id: grantId, account } = this.require(request)
    this.core.grants.revoke(grantId)
    this.core.audit.record({ grantId, account, client: BOARD, tool: 'sign-out', outcome: 'ok' })
  }
}

/** Fastify answers with an error's `statusCode`. */
function refusal(statusCode: 401 | 403, problem: string, fix: string): GangwayError {
  const error = new GangwayError(statusCode === 401 ? 'UNAUTHORIZED' : 'FORBIDDEN', problem, fix)
  return Object.assign(error, { statusCode })
}
