import { borrower, OWNER, type Principal } from '../auth/caller.js'
import { RateLimit } from '../auth/rate-limit.js'
import { sha256 } from '../auth/secrets.js'
import { GangwayError } from '../../protocol/errors.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
import type { Services } from '../services.js'
import { toError } from '../tools/outcome.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { CallOptions, Gangway } from './gangway.js'

/** The pipeline sees only the revocation of a call's first caller. Other endings are looked for this often. */
const TOKEN_POLL_MS = 1000

/** A plugin names a caller only by its id, so the rights are always those that are stored now. */
export function callsFor(
  { grants, pipeline, audit, mcp }: Services,
  plugin: PluginIdentity,
): Pick<Gangway, 'call' | 'listTools'> {
  const watchAudits = new RateLimit(1, 10 * MINUTE_MS)

  function principalOf(callerId: string, inPerson = false): Principal | undefined {
    if (typeof callerId !== 'string') throw new TypeError('Name the caller by its id.')
    const holder = grants.holderOf(callerId)
    return holder && { ...holder, owner: holder.owner && inPerson }
  }

  function borrowerOf(
    callerId: string,
    { alsoFor = [], ...loan }: NonNullable<CallOptions['loan']>,
  ) {
    const first = principalOf(callerId)
    const others = alsoFor.flatMap((id) => principalOf(id) ?? [])
    return first && others.length === alsoFor.length ? borrower(first, others, loan) : undefined
  }

  return {
    async call(callerId, name, input, { signal, progress, inPerson, watching, loan } = {}) {
      const principal = loan ? borrowerOf(callerId, loan) : principalOf(callerId, inPerson)
      const alsoFor = loan?.alsoFor ?? []
      const details = principal?.owner
        ? undefined
        : { via: plugin.name, ...(alsoFor.length > 0 && { alsoFor }) }
      if (!principal) {
        const account = grants.named(callerId).find(({ id }) => id === callerId)?.name
        const refused = { grantId: callerId, account, tool: name, details }
        audit.recordEventually({ ...refused, outcome: 'UNAUTHORIZED' })
        throw tokenEnded('The token has been revoked or has expired, so this call did not run.')
      }
      const unaudited =
        watching && watchAudits.take(sha256(JSON.stringify([callerId, name, input]))) > 0
      const control = new AbortController()
      const polling = setInterval(() => {
        const ending = [callerId, ...alsoFor].map(endingOf).find(Boolean)
        if (ending) control.abort(tokenEnded(`The token ${ending} during this call.`))
      }, TOKEN_POLL_MS).unref()
      try {
        const call = { principal, name, arguments: input, control, progress, details, unaudited }
        const outcome = await pipeline.call(call, signal)
        if (!outcome.ok) throw toError(outcome)
        return { result: outcome.result, images: outcome.images }
      } finally {
        clearInterval(polling)
      }
    },

    listTools(holder) {
      const principal =
        typeof holder === 'string' ? principalOf(holder) : borrower(OWNER, [], holder)
      return principal ? mcp.listTools({ principal, takesStructured: false }) : []
    },
  }

  function endingOf(callerId: string): string | undefined {
    try {
      if (grants.holderOf(callerId)) return undefined
      return grants.isRevoked(callerId) ? 'was revoked' : 'expired'
    } catch {
      return undefined // A database that cannot be read must not end the gateway.
    }
  }
}

function tokenEnded(problem: string): GangwayError {
  return new GangwayError('UNAUTHORIZED', problem, 'Ask the owner for a new one.')
}
