import pTimeout from 'p-timeout'
import Type from 'typebox'
import type { Caller } from '../auth/caller.js'
import type { Computer } from '../computer/computer.js'
import type { Fleet } from '../computer/fleet.js'
import { toLinkError, type Link } from '../computer/link.js'
import { LinkError } from '../computer/transport.js'
import { adviceText, GangwayError, messageOf } from '../../protocol/errors.js'
import type { Jobs } from '../jobs/jobs.js'
import type { Store } from '../store/store.js'
import type { Pipeline } from '../tools/pipeline.js'
import { defineTool } from '../tools/tool.js'
import { Check, type Checks, type ComputerCheck } from './check.js'
import { checkShares, checkStore } from './gateway-checks.js'

const PROBE_DEADLINE_MS = 3000
const CHECK_DEADLINE_MS = 4000

export const Report = Type.Object({
  ok: Type.Boolean(),
  paused: Type.Optional(Type.Boolean()),
  checks: Type.Array(Check, { description: 'Of the gateway itself.' }),
  computers: Type.Array(
    Type.Object({
      name: Type.String(),
      transport: Type.String(),
      online: Type.Boolean(),
      lastSeenAt: Type.Union([Type.String(), Type.Null()]),
      checks: Type.Array(Check),
      jobs: Type.Array(
        Type.Object({
          job: Type.String(),
          tool: Type.String(),
          label: Type.String(),
          startedAt: Type.String(),
        }),
        { description: 'Running, or last known to be if the computer is away.' },
      ),
    }),
  ),
})

/** The `status` tool, and the checks that plugins add to it. */
export class Status {
  readonly computerChecks: { owner: string; run: ComputerCheck }[] = []
  readonly gatewayChecks: { owner: string; run: () => Checks }[] = []

  readonly tool = defineTool({
    name: 'status',
    title: 'Check the computers',
    description:
      'Lists the computers, whether each is connected, its running jobs, and what is wrong and how to fix it. Call it when another tool fails.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({}),
    output: Report,
    run: (_, { computers, caller }) => this.#report(computers, caller),
  })

  constructor(
    private readonly core: {
      store: Store
      fleet: Fleet
      jobs: Jobs
      pipeline: Pipeline
      pause: { isOn: boolean }
    },
  ) {}

  async #report(chosen: readonly Computer[], caller: Caller) {
    const [own, computers] = await Promise.all([
      Promise.all(this.gatewayChecks.map(({ owner, run }) => runCheck(owner, run))),
      Promise.all(chosen.map((computer) => this.#examine(computer, caller))),
    ])
    const { store, pipeline, pause } = this.core
    const checks = [...own.flat(), ...checkStore(store), ...checkShares(pipeline.shares, caller)]
    const all = [...checks, ...computers.flatMap((computer) => computer.checks)]
    const ok = all.every((check) => check.ok || check.optional)
    return { ok, paused: pause.isOn || undefined, checks, computers }
  }

  async #examine(computer: Computer, caller: Caller) {
    const link = this.core.fleet.link(computer.name)
    const reach = await this.#probe(link)
    const refreshJobs = {
      owner: 'jobs',
      run: () => this.core.jobs.refresh(computer).then(() => []),
    }
    const others = await Promise.all(
      [...this.computerChecks, refreshJobs].map(({ owner, run }) =>
        runCheck(owner, () => run(computer), reach.ok),
      ),
    )
    return {
      name: link.name,
      transport: link.parts.transport.name,
      online: reach.ok,
      lastSeenAt: link.lastSeenAt ?? null,
      checks: [reach, ...others.flat()],
      jobs: this.core.jobs.running(link.name, caller),
    }
  }

  /** A real request, for a dead link can look alive. */
  async #probe(link: Link): Promise<Check> {
    const ping = async () => {
      const { session } = await link.connect()
      const started = performance.now()
      await session.request('ping', null)
      return Math.ceil(performance.now() - started)
    }
    try {
      const ms = await pTimeout(ping(), {
        milliseconds: PROBE_DEADLINE_MS,
        fallback: () => {
          const fix =
            'It may be connecting, asleep or overloaded. Call status again in a few seconds.'
          throw new LinkError(
            'link',
            `It did not answer within ${PROBE_DEADLINE_MS / 1000} s.`,
            fix,
          )
        },
      })
      return { name: 'link', ok: true, detail: `It answered in ${ms} ms.` }
    } catch (error) {
      let failure = toLinkError(error)
      if (failure.hop === 'identity') failure = (await explainIdentity(link)) ?? failure
      return {
        name: failure.hop,
        ok: false,
        detail: failure.problem,
        fix: adviceText(this.core.fleet.advise(link, failure)),
      }
    }
  }
}

/** The helper knows only that the id has changed. The gateway knows what to do about it. */
async function explainIdentity(link: Link): Promise<LinkError | undefined> {
  const request = link.current?.session.request('identify', null, { deadlineMs: PROBE_DEADLINE_MS })
  const id = await request?.catch(() => undefined)
  return id === undefined ? undefined : link.judge(id)
}

/** With the computer away, only a check that needs no link can say anything, and it says it at once. */
async function runCheck(owner: string, run: () => Checks, online = true): Promise<Check[]> {
  try {
    return await pTimeout(Promise.resolve(run()), {
      milliseconds: online ? CHECK_DEADLINE_MS : 100,
      fallback: () => {
        throw new Error(`It did not finish within ${CHECK_DEADLINE_MS / 1000} s.`)
      },
    })
  } catch (error) {
    if (!online) return []
    if (error instanceof GangwayError)
      return [{ name: owner, ok: false, detail: error.problem, fix: error.fix }]
    return [{ name: owner, ok: false, detail: `Its check failed. ${messageOf(error)}` }]
  }
}
