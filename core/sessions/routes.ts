import { fastifyCookie } from '@fastify/cookie'
import type { FastifyInstance } from 'fastify'
import Type, { type Static } from 'typebox'
import type { Sessions } from './sessions.js'

const SignIn = Type.Object({ secret: Type.String({ maxLength: 100 }) })

/** `/session`, where the board's page signs in, asks who it is, and signs out. */
export async function sessionRoutes(app: FastifyInstance, { sessions }: { sessions: Sessions }) {
  // Its parse and serialize work only once it has been registered.
  await app.register(fastifyCookie, { hook: false })
  app.addHook('onRequest', async (request, reply) => {
    if (sessions.signInPath === undefined) return reply.code(404).send()
    reply.header('cache-control', 'no-store')
    sessions.requireOwnPage(request)
    return undefined
  })

  const limits = { bodyLimit: 1000, schema: { body: SignIn } }
  app.post<{ Body: Static<typeof SignIn> }>('/session', limits, (request, reply) => {
    const { cookie, key } = sessions.open(request, request.body.secret)
    return reply.header('set-cookie', cookie).send({ key })
  })

  app.get('/session', (request, reply) => {
    const owner = sessions.find(request)
    if (owner) reply.header('set-cookie', sessions.renew(request, owner))
    return { signedIn: owner !== undefined, google: sessions.offersGoogle, account: owner?.account }
  })

  app.delete('/session', (request, reply) =>
    reply.header('set-cookie', sessions.end(request)).send({}),
  )
}
