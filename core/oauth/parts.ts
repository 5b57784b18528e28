import type { FastifyError, FastifyRequest } from 'fastify'
import type { AuditEvent, AuditLog } from '../audit/log.js'
import type { Grants } from '../auth/grants.js'
import type { Publication } from '../auth/publication.js'
import type { Config } from '../config/config.js'
import type { Tokens as Revoker } from '../oversight/tokens.js'
import type { Status } from '../status/status.js'
import type { Clock } from '../store/clock.js'
import type { Store } from '../store/store.js'
import type { Accounts } from './accounts.js'
import { Clients } from './clients.js'
import { Codes } from './codes.js'
import { OAuthError } from './error.js'
import type { Policy } from './policy.js'
import { Provider } from './provider.js'
import type { Sessions } from './sessions.js'
import { Tickets } from './tickets.js'
import { Tokens } from './tokens.js'

export interface SignInServices {
  config: Config
  store: Store
  clock: Clock
  grants: Grants
  tokens: Revoker
  audit: AuditLog
  publication: Publication
  status: Status
  sessions: Sessions
}

export type Parts = ReturnType<typeof createParts>

/** The parts of the authorization server, wired to each other. */
export function createParts(core: SignInServices, policy: Policy, accounts: Accounts) {
  const { config, store, audit, publication } = core
  const codes = new Codes(store, core.clock)

  const recordRefusal = (
    request: FastifyRequest,
    reason: string,
    event: Pick<AuditEvent, 'account' | 'client' | 'outcome'>,
  ) => {
    const details = { address: publication.sender(request), path: request.routeOptions.url, reason }
    try {
      audit.recordStranger({ ...event, tool: 'sign-in', arguments: details })
    } catch (error) {
      request.log.error({ err: error }, 'the audit log could not be written')
    }
  }

  /** Records whatever a route threw, and names it as the RFCs do. */
  const refusalFor = (request: FastifyRequest, error: FastifyError | OAuthError): OAuthError => {
    const refusal = error instanceof OAuthError ? error : translate(request, error)
    const cause = typeof refusal.cause === 'string' ? ` (${refusal.cause})` : ''
    recordRefusal(request, refusal.message + cause, { outcome: refusal.code.toUpperCase() })
    return refusal
  }

  return {
    core,
    config,
    publication,
    policy,
    accounts,
    codes,
    clients: new Clients(store, policy.clients),
    tickets: new Tickets(store),
    tokens: new Tokens(core, codes),
    provider: new Provider(policy, config),
    recordRefusal,
    refusalFor,
  }
}

function translate(request: FastifyRequest, error: FastifyError): OAuthError {
  if ((error.statusCode ?? 500) < 500) {
    const isRegistration = request.routeOptions.url === '/register'
    const code = isRegistration ? 'invalid_client_metadata' : 'invalid_request'
    return new OAuthError(code, 'The body is malformed, too large, or of the wrong type.')
  }
  request.log.error({ err: error }, 'a sign-in request failed')
  return new OAuthError('temporarily_unavailable', 'The gateway failed. Its log has the cause.')
}
