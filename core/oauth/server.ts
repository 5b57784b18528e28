import formbody from '@fastify/formbody'
import type { FastifyInstance } from 'fastify'
import type { Accounts } from './accounts.js'
import { browserRoutes } from './browser-routes.js'
import { signInChecks } from './checks.js'
import { clientRoutes } from './client-routes.js'
import { createParts, type SignInServices } from './parts.js'
import type { Policy } from './policy.js'

const MAX_BODY_BYTES = 32 * 1024

/** The OAuth 2.1 authorization server. */
export async function authorizationServer(
  app: FastifyInstance,
  { core, policy, accounts }: { core: SignInServices; policy: Policy; accounts: Accounts },
) {
  const parts = createParts(core, policy, accounts)
  core.status.gatewayChecks.push({
    owner: 'sign-in',
    run: () => signInChecks(policy, parts.provider, core.config.publicUrl),
  })
  core.publication.carriesSignIn = true
  core.sessions.offersGoogle = true

  app.addHook('onRoute', (route) => void (route.bodyLimit = MAX_BODY_BYTES))
  await app.register(formbody, { bodyLimit: MAX_BODY_BYTES })
  await app.register(clientRoutes, parts)
  await app.register(browserRoutes, parts)
}
