import { fieldAt, normalise, parseJson, type Agent, type Agents } from 'gangway-mcp/agents'
import type { Gangway, Posted, Webhook } from 'gangway-mcp/plugin'
import type { MailOptions } from './options.js'
import type { Ring } from './task.js'

const REST_WHEN_LIMITED_MS = 60_000
/** These come from a proxy that lost touch with the service, which may have acted. */
const PROXY_STATUSES = [502, 504, 520, 524]

export interface RingOutcome {
  doorbell: Ring
  note?: string
  /** How long the routine must now be left alone. */
  retryAfterMs?: number
}

export interface Bell {
  /** Its key in the config. */
  label: string
  webhook: Webhook
}

/** The webhook routines that make a Bot work now, and wake its computer, and whose each is. */
export class Doorbells {
  readonly #bells: Bell[]

  constructor(
    gangway: Gangway,
    options: MailOptions['doorbells'],
    private readonly agents: Agents,
  ) {
    this.#bells = Object.entries(options).map(([label, { url, key: typed = '' }]) => {
      const key = typed.trim().replace(/^Bearer +/i, '')
      return { label, webhook: gangway.webhook(`doorbells.${label}.url`, url, key) }
    })
  }

  has(agentId: string): boolean {
    return this.of(agentId) !== undefined
  }

  /** The agents that have a doorbell. */
  among(agents: readonly Agent[]): Agent[] {
    const owners = this.#bells.map(({ label }) => this.#agentsOf(label))
    const ids = new Set(owners.map(([agent, other]) => (other ? undefined : agent?.id)))
    return agents.filter(({ id }) => ids.has(id))
  }

  /** The doorbells that belong to no agent, or whose name several share, with those agents. */
  unmatched(): { label: string; agents: Agent[] }[] {
    return this.#bells
      .map(({ label }) => ({ label, agents: this.#agentsOf(label) }))
      .filter(({ agents }) => agents.length !== 1)
  }

  of(agentId: string): Bell | undefined {
    const isOnlyFor = ({ label }: Bell) => {
      const [agent, ...others] = this.#agentsOf(label)
      return agent?.id === agentId && others.length === 0
    }
    const byId = this.#bells.find(({ label }) => normalise(label) === agentId.toLowerCase())
    return byId ?? this.#bells.find(isOnlyFor)
  }

  #agentsOf(label: string): Agent[] {
    const typed = normalise(label)
    const all = this.agents.listed()
    const byId = all.filter(({ id }) => id.toLowerCase() === typed)
    const matches =
      byId.length > 0 ? byId : all.filter(({ name }) => name && normalise(name) === typed)
    return [...new Map(matches.map((agent) => [agent.id, agent])).values()]
  }
}

/** One request. A run started only if the answer is a 2xx without `success: false`. */
export async function press(
  { webhook }: Bell,
  taskId: string,
  signal: AbortSignal,
): Promise<RingOutcome> {
  const body = JSON.stringify({ event: 'gangway.task', taskId })
  const posted = await webhook.post(body, { 'content-type': 'application/json' }, signal)
  if (!posted.answered) return (posted.maybeArrived ? unknown : failed)(posted.cause)
  const { status } = posted
  if (PROXY_STATUSES.includes(status)) return unknown(`HTTP ${status}`)
  const isRefusal = status >= 300 || fieldAt(parseJson(posted.body), 'success') === false
  if (!isRefusal) return { doorbell: 'rung' }

  const hint = status === 401 || status === 403 ? 'its key was refused' : 'is the routine enabled?'
  return { ...failed(`HTTP ${status}: ${posted.reason ?? hint}`), retryAfterMs: restAfter(posted) }
}

/** xAI reports its rate limit with a 400. */
function restAfter({ status, body, retryAfterMs }: Posted & { answered: true }) {
  const isLimited = status === 429 || (status === 400 && /rate|limit|too many/i.test(body))
  return retryAfterMs ?? (isLimited ? REST_WHEN_LIMITED_MS : undefined)
}

export function failed(reason: string): RingOutcome {
  return { doorbell: 'failed', note: `The doorbell did not ring (${reason}).` }
}

export function unknown(reason: string): RingOutcome {
  const note = `The doorbell may or may not have rung (${reason}), and will not be rung again for this task.`
  return { doorbell: 'unknown', note }
}
