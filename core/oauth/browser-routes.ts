import cookie from '@fastify/cookie'
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { covers, scopesWithin } from '../auth/caller.js'
import { BOARD } from '../auth/grants.js'
import { RateLimit } from '../auth/rate-limit.js'
import { newSecret, sha256 } from '../auth/secrets.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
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
  widerGrantPage,
  type Page,
} from './pages.js'
import { Parameters } from './parameters.js'
import type { Parts } from './parts.js'
import { foldAddress } from './policy.js'
import { responseUrl } from './redirects.js'
import type { Tickets } from './tickets.js'
import { endGrant } from './tokens.js'

/** Each one makes the gateway call the provider. */
const RETURNS_PER_MINUTE = 120
const BOARD_PATH = '/session/google'

const DENIED = { error: 'access_denied', error_description: 'The sign-in was not approved.' }

/** What the owner's browser visits: consent first, then the provider, then back to the client. */
export async function browserRoutes(app: FastifyInstance, parts: Parts) {
  const { config, publication, policy, clients, tickets, provider, accounts, codes } = parts
  const { grants, sessions } = parts.core
  const underWay = new WeakMap<FastifyRequest, Authorization>()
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
    return reply.redirect(linksFor(to).back, 303)
  }

  await app.register(cookie)
  app.addHook('onRequest', async (_, reply) => void reply.headers(PAGE_HEADERS))
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const refusal = parts.refusalFor(request, error)
    const known = underWay.get(request)
    return show(reply, refusal.status, problemPage(refusal, known && linksFor(known)))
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

  const leaveForProvider = async (
    request: FastifyRequest,
    reply: FastifyReply,
    to: Authorization,
  ) => {
    const { url, state } = await provider.depart(request, reply, to.chooseAccount)
    const approval = tickets.write('approved', state, to)
    return reply.setCookie(approvalCookie, approval, attributes).redirect(url, 303)
  }

  app.post('/authorize', async (request, reply) => {
    const form = readOwnForm(request)
    const ticket = tickets.read('asked', request.cookies[browserCookie], form.optional('ticket'))
    if (form.required('decision') !== 'allow')
      return deny(request, reply, ticket.authorization, 'It was denied on the consent page.')

    const asked = resume(request, ticket)
    const chosen = form.optional('scope') ?? asked.scope
    const scope = scopesWithin(asked.scope).find((each) => each === chosen)
    if (!scope) throw new OAuthError('invalid_request', 'That level of access was not offered.')
    return leaveForProvider(request, reply, { ...asked, scope, asked: asked.scope })
  })

  // The board needs no consent page: the session goes to this very browser, and to no client.
  app.get(BOARD_PATH, (request, reply) => {
    if (!sessions.provider) {
      reply.callNotFound()
      return
    }
    const chooseAccount = new Parameters(request.query).optional('prompt') === 'login'
    const board = { clientId: BOARD, clientName: BOARD, redirectUri: '/', challenge: '' }
    return leaveForProvider(request, reply, { ...board, scope: 'control', chooseAccount })
  })

  app.get(CALLBACK_PATH, { exposeHeadRoute: false }, async (request, reply) => {
    const query = new Parameters(request.query)
    const state = query.required('state')
    // Without this, someone could approve in their own browser and have the owner finish at Google.
    const approved = resume(
      request,
      tickets.read('approved', state, request.cookies[approvalCookie]),
    )
    if (returns.take(publication.sender(request)) > 0)
      throw new OAuthError('too_many_requests', 'Too many sign-ins. Wait a minute, then reload.')
    const error = query.optional('error')?.slice(0, 80)
    if (error === 'access_denied')
      return deny(
        request,
        reply.clearCookie(approvalCookie, attributes),
        approved,
        `The provider answered: ${error}`,
      )
    if (error !== undefined)
      throw new OAuthError(
        'temporarily_unavailable',
        `${policy.provider} could not sign you in (${error}).`,
      )
    query.required('code')

    const identity = await provider.identify(request, reply)
    reply.clearCookie(approvalCookie, attributes)
    const account = foldAddress(identity.address)
    const refusal = accounts.admit(identity)
    if (refusal !== undefined) {
      const event = { account, client: approved.clientName, outcome: 'FORBIDDEN' }
      parts.recordRefusal(request, refusal, event)
      const links = linksFor({ ...approved, chooseAccount: true })
      return show(reply, 403, refusedAccountPage(account, refusal, links))
    }
    if (approved.clientId === BOARD)
      return reply.redirect(sessions.provider?.invite(account) ?? '/', 303)
    clients.keep(approved.clientId)
    const [wider] = widerGrants(approved, account)
    if (!wider) return answer(reply, approved, { code: codes.issue(approved, account, state) })
    const browser = request.cookies[browserCookie] ?? newSecret()
    const ticket = tickets.write('identified', browser, { ...approved, account })
    return show(reply, 200, widerGrantPage(approved, wider.scope, ticket))
  })

  app.post('/authorize/finish', (request, reply) => {
    const form = readOwnForm(request)
    const ticket = form.required('ticket')
    const identified = resume(
      request,
      tickets.read('identified', request.cookies[browserCookie], ticket),
    )
    const { account = '' } = identified
    const code = codes.issue(identified, account, sha256(ticket))
    const ended = form.required('earlier') === 'end' ? widerGrants(identified, account) : []
    for (const { id } of ended)
      endGrant(parts.core, id, 'The owner replaced it with a narrower one.')
    return answer(reply, identified, { code })
  })

  /** A client that registers gets a new id each time, so its name counts too. */
  function widerGrants({ clientId, clientName, scope }: Authorization, account: string) {
    return grants
      .list()
      .filter((grant) => grant.kind === 'oauth' && grant.name === account)
      .filter((grant) => grant.clientId === clientId || grant.client === clientName)
      .filter((grant) => !covers(scope, grant.scope) && grants.holderOf(grant.id))
  }

  function readOwnForm({ headers: { origin }, body }: FastifyRequest): Parameters {
    if (origin === undefined || origin === config.publicUrl) return new Parameters(body)
    const problem = `Only the page at ${config.publicUrl} can approve a sign-in.`
    throw new OAuthError('access_denied', problem)
  }

  /** From here on, a failure's page can offer to try again. */
  function resume(
    request: FastifyRequest,
    { authorization, expired }: ReturnType<Tickets['read']>,
  ) {
    underWay.set(request, authorization)
    if (expired) throw new OAuthError('invalid_request', 'This sign-in has expired.')
    return authorization
  }

  function linksFor(to: Authorization): { retry: string; back: string } {
    const prompt = to.chooseAccount ? 'login' : ''
    if (to.clientId === BOARD) return { retry: `${BOARD_PATH}?prompt=${prompt}`, back: '/' }
    const query = new URLSearchParams({
      response_type: 'code',
      client_id: to.clientId,
      redirect_uri: to.redirectUri,
      code_challenge: to.challenge,
      code_challenge_method: 'S256',
      scope: to.asked ?? to.scope,
      state: to.state ?? '',
      prompt,
    })
    return {
      retry: `/authorize?${query.toString()}`,
      back: responseUrl(to, config.publicUrl, DENIED),
    }
  }
}
