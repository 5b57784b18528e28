import { unescape } from 'node:querystring'
import type { FastifyError, FastifyInstance, FastifyRequest } from 'fastify'
import { RateLimit } from '../auth/rate-limit.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
import { OAuthError } from './error.js'
import {
  GRANT_TYPES,
  RESOURCE_METADATA_PATH,
  resourceMetadata,
  resourceOf,
  serverMetadata,
} from './metadata.js'
import { Parameters } from './parameters.js'
import type { Parts } from './parts.js'
import { readRegistration } from './registration.js'

const REGISTRATIONS_PER_MINUTE_EACH = 100
/** At this rate the unused clients turn over in 31 minutes, which is longer than a sign-in may take. */
const REGISTRATIONS_PER_MINUTE = 160

/** What a client's own code calls. No cookie counts here, so any web page may call them too. */
export async function clientRoutes(app: FastifyInstance, parts: Parts) {
  const { config, publication, policy, clients, tokens } = parts
  const bySender = new RateLimit(REGISTRATIONS_PER_MINUTE_EACH, MINUTE_MS)
  const overall = new RateLimit(REGISTRATIONS_PER_MINUTE, MINUTE_MS)

  const readCall = (request: FastifyRequest) => {
    const form = new Parameters(request.body)
    const client = clients.authenticate(readCredentials(form, request.headers.authorization))
    const route = { remote: publication.carried(request), resource: resourceOf(config.publicUrl) }
    return { form, client, route }
  }

  app.addHook('onRequest', async (_, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'access-control-allow-origin': '*' })
  })
  app.addHook('onRoute', ({ url, method }) => {
    if (method === 'GET' || method === 'POST') declineOtherMethods(app, url, method)
  })
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const { status, fields } = parts.refusalFor(request, error)
    if (status === 401) reply.header('www-authenticate', 'Basic realm="gangway"')
    return reply.code(status).send(fields)
  })

  app.get(RESOURCE_METADATA_PATH, () => resourceMetadata(config.publicUrl))
  app.get(`${RESOURCE_METADATA_PATH}/mcp`, () => resourceMetadata(config.publicUrl))
  app.get('/.well-known/oauth-authorization-server', () => serverMetadata(config.publicUrl))

  app.post('/register', (request, reply) => {
    const registration = readRegistration(request.body, policy.redirectUris)
    const waitMs = bySender.take(publication.sender(request)) || overall.take('all')
    if (waitMs > 0) {
      reply.header('retry-after', Math.ceil(waitMs / 1000))
      throw new OAuthError('too_many_requests', 'Too many registrations. Try again in a minute.')
    }
    const { id, secret } = clients.register(registration)
    return reply.code(201).send({
      client_id: id,
      client_id_issued_at: Math.floor(Date.now() / 1000),
      ...(secret && { client_secret: secret, client_secret_expires_at: 0 }),
      client_name: registration.name,
      redirect_uris: registration.redirectUris,
      token_endpoint_auth_method: registration.authMethod,
      grant_types: GRANT_TYPES,
      response_types: ['code'],
    })
  })

  app.post('/token', (request) => {
    const grantType = new Parameters(request.body).required('grant_type')
    if (!GRANT_TYPES.includes(grantType))
      throw new OAuthError('unsupported_grant_type', `Use ${GRANT_TYPES.join(' or ')}.`)
    const { form, client, route } = readCall(request)
    form.requireOwnResource(config.publicUrl)
    // `scope` is not read. A client repeats what it first asked for, though the owner gave less.
    if (grantType === 'refresh_token')
      return tokens.refresh(client, form.required('refresh_token'), route)
    const claim = {
      clientId: client.id,
      code: form.required('code'),
      verifier: form.required('code_verifier'),
      redirectUri: form.optional('redirect_uri'),
    }
    return tokens.redeem(client, claim, route)
  })

  app.post('/revoke', (request) => {
    const { form, client, route } = readCall(request)
    tokens.revoke(client, form.required('token'), route)
    return {}
  })
}

/** Answers a browser's preflight, and tells any other caller which method to use. */
function declineOtherMethods(app: FastifyInstance, url: string, allowed: string): void {
  app.route({
    url,
    method: ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'].filter((each) => each !== allowed),
    handler(request, reply) {
      reply.header('allow', allowed)
      if (request.method === 'OPTIONS')
        return reply.code(204).header('access-control-allow-headers', 'authorization, *').send()
      return reply.code(405).send(new OAuthError('invalid_request', `Use ${allowed}.`).fields)
    },
  })
}

function readCredentials(form: Parameters, header = ''): { id?: string; secret?: string } {
  const posted = { id: form.optional('client_id'), secret: form.optional('client_secret') }
  const [, encoded] = /^Basic +(\S+)$/i.exec(header) ?? []
  if (encoded === undefined) return posted
  const pair = Buffer.from(encoded, 'base64').toString()
  // The last colon divides them, since Claude's ids are URLs, which not every client encodes.
  const [id, secret] = /^(.*):([^:]*)$/.exec(pair)?.slice(1).map(unescape) ?? []
  if ((posted.id ?? id) === id && (posted.secret ?? secret) === secret) return { id, secret }
  throw new OAuthError('invalid_client', 'The header and the body name different credentials.')
}
