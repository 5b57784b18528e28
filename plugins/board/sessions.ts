import { fastifyCookie as cookies } from '@fastify/cookie'
import type { FastifyInstance, FastifyRequest } from 'fastify'
import { GangwayError, Type, type Static } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import type { SignInLinks } from './sign-in-links.js'

/** Each visit starts this again. */
const IDLE_LIFE_MS = 180 * DAY_MS
const KEY_CHARS = 22
/** Another site's page cannot send a header of ours without asking first, and we never agree. */
const HEADER = 'x-gangway-board'

const SignIn = Type.Object({ secret: Type.String({ maxLength: 100 }) })

/**
 * `/session`, where the page signs in, asks who it is, and signs out. A session's token travels in a
 * cookie. Cookies ignore ports, so over plain HTTP any server on the same host receives ours. There the
 * token's end is held back as a key, which the page keeps in its origin's own storage and sends in a header.
 */
export async function sessionRoutes(app: FastifyInstance, { links }: { links: SignInLinks }) {
  const { gangway } = app
  const sessions = gangway.sessions.provide({
    invite: (account) => links.create(account).url,
    tokenOf(request) {
      requireOwnPage(request, gangway.publicUrl)
      return cookieValue(request) + (isSecure(request) ? '' : String(request.headers[HEADER]))
    },
  })

  function isSecure({ headers }: FastifyRequest): boolean {
    const { protocol, host, hostname } = new URL(gangway.publicUrl)
    // nginx's $host leaves the port out.
    return protocol === 'https:' && (headers.host === host || headers.host === hostname)
  }

  /** The prefix keeps a neighbouring subdomain from planting one. The id keeps two gateways apart. */
  function cookieName(request: FastifyRequest): string {
    return `${isSecure(request) ? '__Host-' : ''}gangway-${sessions.gatewayId}`
  }

  function cookieValue(request: FastifyRequest): string {
    return cookies.parse(request.headers.cookie ?? '')[cookieName(request)] ?? ''
  }

  function cookie(request: FastifyRequest, value: string, lifeMs = IDLE_LIFE_MS): string {
    return cookies.serialize(cookieName(request), value, {
      path: '/',
      httpOnly: true,
      secure: isSecure(request),
      sameSite: 'strict',
      maxAge: lifeMs / 1000,
    })
  }

  // Its parse and serialize work only once it has been registered.
  await app.register(cookies, { hook: false })
  app.addHook('onRequest', async (request, reply) => {
    reply.header('cache-control', 'no-store')
    sessions.find(request) // It refuses another host or page, before a link can be spent.
  })

  const limits = { bodyLimit: 1000, schema: { body: SignIn } }
  app.post<{ Body: Static<typeof SignIn> }>('/session', limits, (request, reply) => {
    const token = sessions.open(request, links.spend(request.body.secret), IDLE_LIFE_MS)
    if (token === undefined) {
      const problem = 'This link has been used already, or has expired.'
      reply.code(401)
      throw new GangwayError('UNAUTHORIZED', problem, 'Run `gangway board` for a new one.')
    }
    const split = token.length - (isSecure(request) ? 0 : KEY_CHARS)
    reply.header('set-cookie', cookie(request, token.slice(0, split)))
    return { key: token.slice(split) || undefined }
  })

  app.get('/session', (request, reply) => {
    const owner = sessions.find(request)
    if (owner) {
      sessions.extend(request, IDLE_LIFE_MS)
      reply.header('set-cookie', cookie(request, cookieValue(request)))
    }
    return { signedIn: owner !== undefined, google: sessions.offersGoogle, account: owner?.account }
  })

  app.delete('/session', (request, reply) => {
    sessions.end(request)
    return reply.header('set-cookie', cookie(request, '', 0)).send({})
  })
}

function requireOwnPage({ headers }: FastifyRequest, publicUrl: string): void {
  const { host, origin, 'sec-fetch-site': site = 'same-origin' } = headers
  const isForeign = origin !== undefined && origin !== publicUrl && URL.parse(origin)?.host !== host
  if (!isForeign && site === 'same-origin' && headers[HEADER] !== undefined) return
  const problem = 'Only the board’s own page may send this.'
  // Fastify answers with an error's `statusCode`.
  throw Object.assign(new GangwayError('FORBIDDEN', problem, 'Open the board itself.'), {
    statusCode: 403,
  })
}
