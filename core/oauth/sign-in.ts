import type { FastifyInstance } from 'fastify'
import { OWNER } from '../auth/caller.js'
import { Accounts } from './accounts.js'
import type { SignInServices } from './parts.js'
import { readPolicy, type Policy } from './policy.js'
import { endGrant } from './tokens.js'

/** Adds sign-in if the config asks for it, and says whether it did. */
export async function offerSignIn(app: FastifyInstance & SignInServices): Promise<boolean> {
  let policy: Policy | undefined
  try {
    policy = readPolicy(app.config)
  } catch (error) {
    // Only serving needs this section. Other commands run in a shell that lacks its secrets.
    app.addHook('onReady', async () => {
      throw error
    })
    return false
  }

  const accounts = new Accounts(app.store, policy)
  app.addHook('onReady', async () => {
    const remaining = accounts.prune()
    for (const { id, kind, name } of app.grants.list()) {
      // A board session is named for an address, unless a one-time link opened it.
      if (kind !== 'bearer' && name !== OWNER.account && !remaining.has(name))
        endGrant(app, id, 'The config no longer allows this account.')
    }
    // Before any queued work is delivered.
    await app.tokens.withdrawPending()
  })
  if (!policy) return false

  // Loaded late, so that a gateway with bearer tokens alone does not pay for it.
  const { authorizationServer } = await import('./server.js')
  await app.register(authorizationServer, { core: app, policy, accounts })
  return true
}
