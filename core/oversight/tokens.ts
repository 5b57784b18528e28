import pTimeout from 'p-timeout'
import Type from 'typebox'
import type { AuditLog } from '../audit/log.js'
import type { Grants } from '../auth/grants.js'
import { EndedJobs, type Jobs } from '../jobs/jobs.js'
import { GangwayError } from '../protocol/errors.js'
import type { Store } from '../store/store.js'
import type { Pipeline } from '../tools/pipeline.js'
import type { PluginIdentity } from '../tools/registry.js'
import { defineTool, type Tool } from '../tools/tool.js'
import type { Approvals } from './approvals.js'
import { Revocations } from './revocation.js'

const WITHDRAW_DEADLINE_MS = 15_000

export type Withdraw = (callerId: string) => void | Promise<void>

export const Revoked = Type.Object({
  id: Type.String(),
  revoked: Type.Boolean(),
  jobs: Type.Optional(EndedJobs),
  failed: Type.Optional(
    Type.Array(Type.String(), { description: 'The plugins that could not withdraw its work.' }),
  ),
})

interface Needed {
  store: Store
  grants: Grants
  audit: AuditLog
  pipeline: Pipeline
  jobs: Jobs
  approvals: Approvals
}

/** The owner's tools for tokens, and the undoing of what a revoked one has left behind. */
export class Tokens {
  readonly onWithdraw: { withdraw: Withdraw; plugin: PluginIdentity }[] = []
  readonly #revocations

  constructor(private readonly core: Needed) {
    this.#revocations = new Revocations(core)
  }

  /** At start-up, before any queued work is delivered: a token may have been revoked meanwhile. */
  async withdrawPending(): Promise<void> {
    for (const id of this.#revocations.toWithdraw()) {
      this.core.jobs.markForCancelling(id)
      await this.#withdrawQueued(id)
    }
  }

  get tools(): Tool[] {
    const { grants, approvals, pipeline, jobs } = this.core
    const list = defineTool({
      name: 'list_tokens',
      title: 'List tokens',
      description: 'Lists the tokens, sign-ins and board sessions that have not been revoked.',
      effect: 'read',
      ownerOnly: true,
      input: Type.Object({}),
      output: Type.Object({ tokens: Type.Array(Type.Object({}, { additionalProperties: true })) }),
      run: () => ({ tokens: grants.list() }),
    })
    const revoke = defineTool({
      name: 'revoke_token',
      title: 'Revoke a token',
      description: 'Ends a token, a sign-in or a board session, and its running calls.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({
        token: Type.String({ minLength: 1, maxLength: 300, description: 'Its id or name.' }),
        cancelWork: Type.Boolean({
          default: false,
          description: 'Also end its jobs, and withdraw its undelivered tasks and messages.',
        }),
      }),
      output: Revoked,
      // The log would take a value under the key `token` for a secret.
      audited: ({ token, cancelWork }) => ({ name: token, cancelWork }),
      run: async ({ token, cancelWork }, { caller }) => {
        const id = this.#revocations.revoke(token, cancelWork, caller)
        approvals.prune()
        if (!cancelWork) return { id, revoked: true }
        // Its calls end first, so that they can queue and start nothing more.
        const reason = new GangwayError(
          'UNAUTHORIZED',
          'The token was revoked during this call.',
          'Ask the owner for a new one.',
        )
        await pipeline.cancel(
          reason,
          ({ principal, tool }) => principal.id === id && !tool.ownerOnly,
        )
        const [ended, failed] = await Promise.all([jobs.cancelAll(id), this.#withdrawQueued(id)])
        return { id, revoked: true, jobs: ended, failed: failed.length > 0 ? failed : undefined }
      },
    })
    return [list, revoke]
  }

  /** Returns the plugins that failed. If any did, all are asked again at the next start. */
  async #withdrawQueued(id: string): Promise<string[]> {
    const failed: string[] = []
    const asked = this.onWithdraw.map(async ({ withdraw, plugin }) => {
      try {
        await pTimeout(Promise.resolve(withdraw(id)), { milliseconds: WITHDRAW_DEADLINE_MS })
      } catch (error) {
        plugin.log.error({ err: error }, 'a revoked token’s work could not be withdrawn')
        failed.push(plugin.name)
      }
    })
    await Promise.all(asked)
    if (failed.length === 0) this.#revocations.markWithdrawn(id)
    return failed
  }
}
