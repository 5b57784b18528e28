import type { FastifyBaseLogger } from 'fastify'
import { RUNNING, type AuditLog } from '../audit/log.js'
import type { Computer } from '../computer/computer.js'
import type { Fleet } from '../computer/fleet.js'
import { computerHandle } from '../computer/handle.js'
import type { Connection, Link } from '../computer/link.js'
import { LinkError } from '../computer/transport.js'
import type { run as steps } from '../../helper/keeper/upgrade/steps.program.js'
import { asGangwayError, codeOf, messageOf } from '../../protocol/errors.js'
import type { KeeperState } from '../../protocol/keeper.js'
import { backOffMs, Loop, type Rest } from '../../protocol/loop.js'
import { ProgramClient } from '../../protocol/program.js'
import type { Check } from '../status/check.js'
import type { Status } from '../status/status.js'
import type { Pipeline } from '../tools/pipeline.js'
import { readShipped, releaseFor, type KeeperRelease } from './release.js'
import { checkKeeper } from './upgrade-check.js'

const STEPS = new URL('../../helper/keeper/upgrade/steps.program.cjs', import.meta.url)
const TRIAL = '../../helper/keeper/upgrade/trial.program.cjs'

const LOOK_AGAIN_MS = 250
const MARKER_CHECK_MS = 10_000
/** For a step that fails, as on a full disk, and for an attempt that was given up before its trial. */
const BACK_OFF = { firstMs: 2000, longestMs: 1_800_000 }
/** The trial's minute, and the longest that the old link may then take to connect. */
const FAIR_WITHIN_MS = 90_000
/** So that a broken keeper is given up even where the old link is always slow to return. */
const MAX_CANCELLATIONS = 3
const HOLD = {
  waitMs: 20_000,
  /** The trial's minute, and time for the old link to return. */
  longestMs: 80_000,
  error: new LinkError(
    'keeper',
    'Its keeper is being replaced, so this request was not sent.',
    'Try again in a minute. If the new keeper has not linked by then, the old one comes back.',
  ),
}

const OUTCOMES: Partial<Record<KeeperState['state'], string>> = { current: 'ok', failed: 'FAILED' }

interface Core {
  fleet: Fleet
  status: Status
  audit: AuditLog
  pipeline: Pipeline
  pause: { isOn: boolean }
  log: FastifyBaseLogger
}

type Steps = ProgramClient<typeof steps>

/** Brings each enrolled computer's keeper and link program up to this gateway's. */
export function upgradeKeepers(core: Core): void {
  const upgrades = new Map<string, Upgrade>()
  for (const link of core.fleet.links) {
    const { enrolment } = link.parts.route
    if (!enrolment) continue
    const upgrade = new Upgrade(link, releaseFor(enrolment), core)
    upgrades.set(link.name, upgrade)
    link.on('up', (connection) => upgrade.onLinked(connection))
  }
  const run = ({ name }: Computer) => upgrades.get(name)?.check() ?? []
  core.status.computerChecks.push({ owner: 'core', run })
}

/** One computer's. All that must outlast a restart is kept on the computer. */
class Upgrade {
  #known: KeeperState | undefined
  #loop: Loop | undefined
  /** The attempt whose outcome is not yet known. */
  #attempt: { auditId: number; began: number; beganAt: number } | undefined
  #cancellations = 0
  #notBefore = 0

  constructor(
    private readonly link: Link,
    private readonly release: KeeperRelease,
    private readonly core: Core,
  ) {}

  check(): Check[] {
    const error = this.#loop?.error
    const obstacle =
      error === undefined ? undefined : asGangwayError(error, 'The gateway’s log has the cause.')
    return checkKeeper(this.#known, { obstacle, isPaused: this.core.pause.isOn })
  }

  onLinked(connection: Connection): void {
    const { link, core } = this
    const { session, facts } = connection
    link.hold.release()
    if (facts.keeper === undefined) return
    const program: Steps = new ProgramClient(STEPS, {
      keeper: facts.keeper,
      version: this.release.version,
    })
    // The steps run on this very connection, and past the hold.
    const connect = () => Promise.resolve(connection)
    const computer = computerHandle({ link, connect, readPolicy: () => ({ deny: [] }) })
    let next: 'inspect' | 'stage' | 'begin' = 'inspect'

    const run = async (): Promise<Rest> => {
      if (next === 'inspect') {
        const wasTrialFair = this.#wasTrialFair()
        const { state } = this.#note(await program.call(computer, 'inspect', { wasTrialFair }))
        if (state === 'trying') return LOOK_AGAIN_MS
        // The owner may delete the marker of a failure, to have that version tried again.
        if (state === 'failed') return MARKER_CHECK_MS
        if (state !== 'outdated') return undefined
        next = 'stage'
      }
      if (core.pause.isOn || performance.now() < this.#notBefore) return LOOK_AGAIN_MS
      if (next === 'stage') {
        await program.call(computer, 'stage', { ...this.release.files, trial: readShipped(TRIAL) })
        next = 'begin'
        return 0
      }
      return (await this.#beginIfIdle(connection, program, computer)) ? undefined : LOOK_AGAIN_MS
    }
    const onError = (error: unknown) => {
      next = 'inspect'
      core.log.warn({ computer: link.name, reason: messageOf(error) }, 'a keeper was not replaced')
    }
    this.#loop = new Loop({ run, onError, backOff: BACK_OFF })
    void this.#loop.start(session.ended)
  }

  async #beginIfIdle(
    { session }: Connection,
    program: Steps,
    computer: Computer,
  ): Promise<boolean> {
    const { link, core } = this
    const actingCalls = await core.pipeline.waitFor(
      ({ tool, computers }) => tool.effect !== 'read' && computers.includes(link.name),
    )
    // Nothing is awaited from this check to the hold, so no acting call can slip in between.
    if (actingCalls > 0 || session.activity.isWorking() || session.ended.aborted) return false
    link.hold.begin(HOLD)
    let isSwitching = false
    try {
      if (!(await session.activity.drain())) return false
      if (await program.call(computer, 'isAsked', undefined)) return false
      this.#recordAttempt()
      await program.call(computer, 'begin', undefined, { acts: true }).catch((error: unknown) => {
        if (codeOf(error) !== 'OUTCOME_UNKNOWN') throw error
      })
      isSwitching = true
    } finally {
      if (!isSwitching) link.hold.release()
    }
    session.close('its keeper is being replaced')
    return true
  }

  /**
   * Whether a good keeper could have linked: this gateway ran throughout the trial, and the old link was
   * back soon after it. That is by the wall clock, which also counts the time that the gateway slept.
   */
  #wasTrialFair(): boolean {
    if (!this.#attempt) return false
    if (this.#cancellations >= MAX_CANCELLATIONS) return true
    return Date.now() - this.#attempt.beganAt < FAIR_WITHIN_MS
  }

  /** Throws if the audit log cannot be written, and then nothing is replaced. */
  #recordAttempt(): void {
    const from = this.#known?.state === 'outdated' ? this.#known.release : undefined
    const auditId = this.core.audit.record({
      tool: 'replace-keeper',
      computer: this.link.name,
      arguments: { from: from ?? 'before 0.3.0', to: this.release.version },
      outcome: RUNNING,
    })
    this.#attempt = { auditId, began: performance.now(), beganAt: Date.now() }
    this.#known = { state: 'trying' }
  }

  #note(found: KeeperState): KeeperState {
    this.#known = found
    if (found.state === 'trying' || !this.#attempt) return found
    const { auditId, began } = this.#attempt
    const computer = this.link.name
    const now = performance.now()
    const outcome = OUTCOMES[found.state] ?? 'CANCELLED'
    const details = found.state === 'failed' ? { failure: found.failure } : undefined
    const durationMs = Math.round(now - began)
    this.core.audit.finish(auditId, { computer, outcome, details, durationMs })
    this.core.log.info({ computer, outcome, ...details }, 'the replacement of a keeper ended')
    this.#attempt = undefined
    this.#cancellations = outcome === 'CANCELLED' ? this.#cancellations + 1 : 0
    if (this.#cancellations > 0) this.#notBefore = now + backOffMs(this.#cancellations, BACK_OFF)
    return found
  }
}
