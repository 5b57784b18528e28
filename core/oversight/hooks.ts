import pTimeout from 'p-timeout'
import type { Caller } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import { cutText } from '../../protocol/text.js'
import type { ValidCall } from '../tools/pipeline.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { Approvals } from './approvals.js'
import type { Pause } from './pause.js'

const HOOK_DEADLINE_MS = 5000
const MAX_REASON_CHARS = 1000
/** Strictest first. */
const VERDICTS = ['deny', 'ask', 'allow'] as const

/** A valid call that has not run yet. */
export interface HookCall {
  tool: string
  /** With its defaults filled in. Do not change it. */
  input: Readonly<Record<string, unknown>>
  /** The computer that it names, or else the caller's default. */
  computer: string
  /** All that it may reach, for a tool that looks on every computer unless it is given one. */
  computers: readonly string[]
  caller: Caller
}

export interface HookAnswer {
  verdict: (typeof VERDICTS)[number]
  /** A sentence for the caller and the owner. */
  reason?: string
}

export type Hook = (call: HookCall) => HookAnswer | Promise<HookAnswer>

/** Asks the plugins' hooks about each call, and follows the strictest answer. */
export class Hooks {
  readonly #hooks: { hook: Hook; plugin: PluginIdentity }[] = []

  constructor(private readonly core: { approvals: Approvals; pause: Pause }) {}

  get isEmpty(): boolean {
    return this.#hooks.length === 0
  }

  add(hook: Hook, plugin: PluginIdentity): void {
    if (typeof hook !== 'function') throw new Error('addHook takes a function')
    this.#hooks.push({ hook, plugin })
  }

  async check(call: ValidCall): Promise<void> {
    // No hook may keep the owner from pausing, revoking or answering a request.
    if (this.isEmpty || call.tool.ownerOnly) return
    const { tool, input, computer, computers, principal } = call
    const question = { tool: tool.name, input, computer, computers }
    const answers = await Promise.all(
      [principal, ...(principal.alsoFor ?? [])].flatMap((caller) =>
        this.#hooks.map((each) => consult(each, { ...question, caller })),
      ),
    )
    const verdict = VERDICTS.find((each) => answers.some((answer) => answer.verdict === each))
    // A pause may have begun while a hook was thinking.
    this.core.pause.check(call)
    if (verdict === 'allow') return

    const reasons = answers.flatMap((answer) => (answer.verdict === verdict && answer.reason) || [])
    const reason = cutText([...new Set(reasons)].join(' '), MAX_REASON_CHARS)
    if (reason) call.audit({ reason })
    if (verdict === 'ask') return this.core.approvals.obtain(call, reason)
    const problem = `The owner’s rules refuse this call, so it did not run. ${reason}`.trim()
    throw new GangwayError(
      'POLICY_DENIED',
      problem,
      'Tell the owner, and do not look for a way round.',
    )
  }
}

async function consult(
  { hook, plugin }: { hook: Hook; plugin: PluginIdentity },
  call: HookCall,
): Promise<HookAnswer> {
  try {
    const { verdict, reason } = await pTimeout(Promise.resolve(hook(call)), {
      milliseconds: HOOK_DEADLINE_MS,
    })
    if (!VERDICTS.includes(verdict)) throw new Error('Its verdict must be allow, deny or ask')
    return { verdict, reason }
  } catch (error) {
    plugin.log.error({ err: error, tool: call.tool }, 'a hook failed, so the call was refused')
    return { verdict: 'deny', reason: `The hook of ${plugin.name} failed: see the gateway’s log.` }
  }
}
