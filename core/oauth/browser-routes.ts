import cookie from '@fastify/cookie'
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { scopesWithin } from '../auth/caller.js'
import { RateLimit } from '../auth/rate-limit.js'
import { newSecret } from '../auth/secrets.js'
import {
  readAddressee,
  readAuthorization,
  stateToEcho,
  type Authorization,
} from './authorization.js'
import { OAuthError } from './error.js'
import { CALLBACK_PATH } from './metadata.js'
import {
  consentPage,
  PAGE_HEADERS,
  problemPage,
  refusedAccountPage,
  renderPage,
  type Page,
} from './pages.js'
import { Parameters } from './parameters.js'
import type { Parts } from './parts.js'
import { foldAddress } from './policy.js'
import { responseUrl } from './redirects.js'
import { MINUTE_MS } from '../times.js'

/** Each one makes the gateway call the provider. */
const RETURNS_PER_MINUTE = 120

const DENIED = { error: 'access_denied', error_description: 'The sign-in was not approved.' }

/** What the owner's browser visits: consent first, then the provider, then back to the client. */
export async function browserRoutes(app: FastifyInstance, parts: Parts) {
  const { config, publication, policy, clients, tickets, provider, accounts, codes } = parts
  const returns = new RateLimit(RETURNS_PER_MINUTE, MINUTE_MS)

  // The prefix keeps a neighbouring subdomain from planting these cookies.
  const secure = config.publicUrl.startsWith('https:')
  const browserCookie = `${secure ? '__Host-' : ''}gangway-browser`
  const approvalCookie = `${secure ? '__Host-' : ''}gangway-approval`
  const attributes = { path: '/', httpOnly: true, sameSite: 'lax', secure } as const

  const show = (reply: FastifyReply, status: number, page: Page) =>
    reply.code(status).type('text/html; charset=utf-8').send(renderPage(page, config.publicUrl))

  // After a form, any other status would have the browser post to the client.
  const answer = (
    reply: FastifyReply,
    to: Pick<Authorization, 'redirectUri' | 'state'>,
    fields: Record<string, string>,
  ) => reply.redirect(responseUrl(to, config.publicUrl, fields), 303)

  const deny = (request: FastifyRequest, reply: FastifyReply, to: Authorization, why: string) => {
    parts.recordRefusal(request, why, { client: to.clientName, outcome: 'ACCESS_DENIED' })
    return answer(reply, to, DENIED)
  }

  await app.register(cookie)
  app.addHook('onRequest', async (_, reply) => void reply.headers(PAGE_HEADERS))
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const refusal = parts.refusalFor(request, error)
    return show(reply, refusal.status, problemPage(refusal))
  })

  app.get('/authorize', (request, reply) => {
    const query = new Parameters(request.query)
    const addressee = readAddressee(query, clients, policy.redirectUris)
    let asked: Authorization
    try {
      asked = readAuthorization(query, addressee, config.publicUrl)
    } catch (error) {
      if (!(error instanceof OAuthError)) throw error
      const to = { redirectUri: addressee.redirectUri, state: stateToEcho(query) }
      return answer(reply, to, parts.refusalFor(request, error).fields)
    }
    const browser = /^[\w-]{43}$/.exec(request.cookies[browserCookie] ?? '')?.[0] ?? newSecret()
    const ticket = tickets.write('asked', browser, asked)
    const details = { ticket, builtIn: addressee.client.builtIn, provider: policy.provider }
    reply.setCookie(browserCookie, browser, attributes)
    return show(reply, 200, consentPage(asked, details))
  })

  app.post('/authorize', async (request, reply) => {
    const { origin } = request.headers
    if (origin !== undefined && origin !== new URL(config.publicUrl).origin) {
      const problem = `Only the page at ${config.publicUrl} can approve a sign-in.`
      throw new OAuthError('access_denied', problem)
    }
    const form = new Parameters(request.body)
    const asked = tickets.read('asked', request.cookies[browserCookie], form.optional('ticket'))
    if (form.required('decision') !== 'allow')
      return deny(request, reply, asked, 'It was denied on the consent page.')

    const chosen = form.optional('scope') ?? asked.scope
    const scope = scopesWithin(asked.scope).find((each) => each === chosen)
    if (!scope) throw new OAuthError('invalid_request', 'That level of access was not offered.')
    const { url, state } = await provider.depart(request, reply)
    const approval = tickets.write('approved', state, { ...asked, scope })
    return reply.setCookie(approvalCookie, approval, attributes).redirect(url, 303)
  })

  app.get(CALLBACK_PATH, { exposeHeadRoute: false }, async (request, reply) => {
    const query = new Parameters(request.query)
    const state = query.required('state')
    // Without this, someone could approve in their own browser and have the owner finish at Google.
    const approved = tickets.read('approved', state, request.cookies[approvalCookie])
    if (returns.take(publication.sender(request)) > 0)
      throw new OAuthError('too_many_requests', 'Too many sign-ins. Wait a minute, then reload.')
    reply.clearCookie(approvalCookie, attributes)
    const error = query.optional('error')
    if (error !== undefined)
      return deny(request, reply, approved, `The provider answered: ${error.slice(0, 80)}`)
    query.required('code')

    const identity = await provider.identify(request, reply)
    const account = foldAddress(identity.address)
    const refusal = accounts.admit(identity)
    if (refusal !== undefined) {
      const event = { account, client: approved.clientName, outcome: 'FORBIDDEN' }
      parts.recordRefusal(request, refusal, event)
      const back = responseUrl(approved, config.publicUrl, DENIED)
      const page = refusedAccountPage(account, refusal, { retry: retryPath(approved), back })
      return show(reply, 403, page)
    }
    clients.keep(approved.clientId)
    return answer(reply, approved, { code: codes.issue(approved, account, state) })
  })
}

function retryPath({ clientId, redirectUri, state = '', challenge, scope }: Authorization): string {
  const query = new URLSearchParams({
    response_type: 'code',
    client_id: clientId,
    redirect_uri: redirectUri,
    code_challenge: challenge,
    code_challenge_method: 'S256',
    scope,
    state,
  })
  return `/authorize?${query.toString()}`
}
