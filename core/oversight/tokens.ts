import type { FastifyBaseLogger } from 'fastify'
import pTimeout from 'p-timeout'
import Type from 'typebox'
import type { AuditLog } from '../audit/log.js'
import type { Grants } from '../auth/grants.js'
import { EndedJobs, type Jobs } from '../jobs/jobs.js'
import { GangwayError } from '../../protocol/errors.js'
import { Loop } from '../../protocol/loop.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
import type { Store } from '../store/store.js'
import type { Pipeline } from '../tools/pipeline.js'
import type { PluginIdentity } from '../tools/registry.js'
import { defineTool } from '../tools/tool.js'
import type { Approvals } from './approvals.js'
import { Revocations, type Withdrawal } from './revocation.js'

const WITHDRAW_DEADLINE_MS = 15_000

export type Withdraw = (callerId: string) => void | Promise<void>

const TextOrNull = Type.Union([Type.String(), Type.Null()])
const NamesOrNull = Type.Union([Type.Array(Type.String()), Type.Null()])

const Token = Type.Object({
  id: Type.String(),
  kind: Type.String({ description: 'bearer, oauth or board.' }),
  name: Type.String(),
  scope: Type.String(),
  createdAt: Type.String(),
  lastUsedAt: TextOrNull,
  expiresAt: TextOrNull,
  client: TextOrNull,
  clientId: TextOrNull,
  plugins: NamesOrNull,
  computers: NamesOrNull,
  remote: Type.Boolean(),
})

export const Revoked = Type.Object({
  id: Type.String(),
  revoked: Type.Boolean(),
  jobs: Type.Optional(EndedJobs),
  running: Type.Optional(
    Type.Array(
      Type.Object({
        job: Type.String(),
        tool: Type.String(),
        computer: Type.String(),
        label: Type.String(),
        startedAt: Type.String(),
      }),
      { description: 'Without cancelWork: its jobs that go on.' },
    ),
  ),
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
  log: FastifyBaseLogger
}

/** The owner's tools for tokens, and the undoing of what a revoked one has left behind. */
export class Tokens {
  readonly onWithdraw: { withdraw: Withdraw; plugin: PluginIdentity }[] = []
  /** Retries what a plugin failed to withdraw, and finds what a command revoked but did not get to tell. */
  readonly loop = new Loop({
    run: () => this.withdrawPending(),
    everyMs: MINUTE_MS,
    onError: (err) => this.core.log.error({ err }, 'revoked tokens’ work could not be withdrawn'),
  })
  readonly #revocations

  constructor(private readonly core: Needed) {
    this.#revocations = new Revocations(core)
  }

  /** At start-up, before any queued work is delivered: a token may have been revoked meanwhile. */
  async withdrawPending(): Promise<void> {
    await Promise.all(this.#revocations.toWithdraw().map((each) => this.#withdraw(each)))
  }

  /** Ends a grant that is no longer trusted, as `revoke_token` would, and does not wait for the plugins. */
  revoke(id: string): void {
    this.#revocations.end({ id, endsJobs: false })
    void this.loop.runNow()
  }

  get tools() {
    const { grants } = this.core
    const list = defineTool({
      name: 'list_tokens',
      title: 'List tokens',
      description: 'Lists the tokens, sign-ins and board sessions that have not been revoked.',
      effect: 'read',
      ownerOnly: true,
      input: Type.Object({}),
      output: Type.Object({ tokens: Type.Array(Token) }),
      run: () => ({ tokens: grants.list() }),
    })
    const revoke = defineTool({
      name: 'revoke_token',
      title: 'Revoke a token',
      description:
        'Ends a token, a sign-in or a board session and its running calls, and withdraws what it has queued.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({
        token: Type.String({ minLength: 1, maxLength: 300, description: 'Its id or name.' }),
        cancelWork: Type.Boolean({ default: false, description: 'Also end its jobs.' }),
      }),
      output: Revoked,
      // The log would take a value under the key `token` for a secret.
      audited: ({ token, cancelWork }) => ({ name: token, cancelWork }),
      run: async ({ token, cancelWork }, { caller }) => {
        const id = this.#revocations.revoke(token, cancelWork, caller)
        const { jobs, failed } = await this.#withdraw({ id, endsJobs: cancelWork })
        const running = cancelWork ? undefined : this.core.jobs.goingOn(id)
        return { id, revoked: true, jobs, running, failed: failed.length > 0 ? failed : undefined }
      },
    })
    return [list, revoke]
  }

  /** If a plugin failed, all are asked again a minute later. */
  async #withdraw(withdrawal: Withdrawal) {
    const { approvals, pipeline, jobs } = this.core
    const { id, endsJobs } = withdrawal
    approvals.prune()
    // Its calls end first, so that they can queue and start nothing more.
    const problem = 'The token was revoked during this call.'
    const reason = new GangwayError('UNAUTHORIZED', problem, 'Ask the owner for a new one.')
    await pipeline.cancel(reason, ({ principal, tool }) => principal.id === id && !tool.ownerOnly)
    const [ended, failed] = await Promise.all([
      endsJobs ? jobs.cancelAll(id) : undefined,
      this.#withdrawQueued(id),
    ])
    if (failed.length === 0) this.#revocations.markWithdrawn(withdrawal)
    return { jobs: ended, failed }
  }

  /** Returns the plugins that failed. */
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
    return failed
  }
}
