// The gateway's end of the kinds' channels: it tells the registry what they report, and acts through them.
import { readFile } from 'node:fs/promises'
import { join } from 'node:path/posix'
import type { FastifyBaseLogger } from 'fastify'
import { keepRunning } from 'gangway-mcp/loop'
import { GangwayError, type Check, type Computer } from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import pTimeout from 'p-timeout'
import type { Answered, ChannelReport, Delivery, Reply } from '../channels/contract.js'
import type { ChannelProgram } from '../channels/program.js'
import type { AgentKind, ChannelPrograms } from '../define.js'
import { toProcessKind } from '../processes/client.js'
import type { Kinds } from './kinds.js'
import type { Registry } from './registry.js'
import { BACK_OFF, problemOf } from './source-watcher.js'
import type { KnownAgent } from './view.js'

/** Once something has been sent, a client that goes away must not keep its outcome from being known. */
const ACTING = { acts: true, signal: new AbortController().signal }

const LOADING_MS = 2500

type Followed = AgentKind & { channel: ChannelPrograms }

/** One kind's channel on one computer. */
interface Watch {
  computer: Computer
  kind: Followed
  version: number
  problem?: string
  /** Aborting it starts the watch again, with the homes as they are now. */
  round?: AbortController
  onLoaded: () => void
  loaded: Promise<void>
}

export class Channels {
  readonly #watches = new Map<string, Map<string, Watch>>()

  constructor(
    private readonly parts: {
      registry: Registry
      kinds: Kinds
      log: FastifyBaseLogger
      listSoon: (computer: string, source: string) => void
    },
  ) {}

  /** Follows a computer's channels for as long as its link lasts. */
  async follow(computer: Computer, signal: AbortSignal): Promise<void> {
    const { registry, log } = this.parts
    const watches = new Map(this.#followed().map((kind) => [kind.name, newWatch(computer, kind)]))
    this.#watches.set(computer.name, watches)
    registry.observe(computer.name, (roster, now) => {
      for (const { source } of roster.followed.filter(
        (each) => each.channel && !watches.has(each.source),
      ))
        roster.seeChannel(source, { at: now, version: 0, sessions: [] })
    })
    const runs = [...watches.values()].map(async (watch) => {
      const onError = (err: unknown) => {
        log.warn({ err, computer: computer.name, source: watch.kind.name }, 'a channel ended')
        const problem = `Its channel is not being watched. ${problemOf(err)}`
        if (computer.online)
          this.#apply(watch, { at: Date.now(), version: watch.version, sessions: [], problem })
      }
      await keepRunning((ended) => this.#watch(watch, ended), {
        signal,
        backOff: BACK_OFF,
        onError,
      })
      watch.onLoaded()
    })
    await Promise.all(runs)
  }

  /** Waits, for a moment at most, until the channels of computers that have just connected have reported. */
  async whenLoaded(computers: readonly Computer[]): Promise<void> {
    const watches = computers.flatMap(({ name }) => [...(this.#watches.get(name)?.values() ?? [])])
    const loaded = Promise.all(watches.map((watch) => watch.loaded))
    await pTimeout(loaded, { milliseconds: LOADING_MS, message: false })
  }

  /** Has a kind's channel, or every kind's, look for new programs. It never fails. */
  async lookAgain(computer: string, source?: string): Promise<void> {
    const watches = [...(this.#watches.get(computer)?.values() ?? [])]
    const looks = watches
      .filter(({ kind }) => kind.name === (source ?? kind.name))
      .map(async (watch) =>
        this.#take(watch, await clientOf(watch.kind).call(watch.computer, 'look', undefined)),
      )
    await Promise.allSettled(looks)
  }

  /** A kind's agents have been seen to use another home. */
  restart(computer: string, source: string): void {
    this.#watches.get(computer)?.get(source)?.round?.abort()
  }

  /** The lines in `status`, for the channels that cannot be used. */
  check({ name }: Computer): Check[] {
    return [...(this.#watches.get(name)?.values() ?? [])].flatMap(({ kind, problem }) => {
      if (problem === undefined) return []
      const fix = `In tmux, ${kind.title ?? kind.name} is still read and steered by its screen. If it is a new version, update Gangway.`
      return { name: `${kind.name} channel`, ok: false, optional: true, detail: problem, fix }
    })
  }

  /** Answers an agent's open question. A form goes to the agent only with its last reply; until then it is `held`. */
  async answer(agent: KnownAgent, reply: Reply): Promise<Answered | 'held'> {
    const { registry } = this.parts
    const { computer, kind, id } = agent
    const { asking, channel } = registry.roster(computer.name).get(kind, id) ?? {}
    if (asking?.by !== 'channel' || !channel?.ask) return 'overtaken'
    const replies = [...(asking.replies ?? []), reply]
    const isLast = replies.length >= channel.ask.questions.length
    if (!isLast) {
      registry.amendAsking(computer.name, { source: kind, id }, { replies })
      return 'held'
    }
    // The question's id is spent, and stored as spent, before anything is sent.
    registry.amendAsking(
      computer.name,
      { source: kind, id },
      { answers: (asking.answers ?? 0) + 1 },
    )
    const input = { sessionId: channel.id, mark: channel.ask.mark, replies }
    return this.#act(agent, (client) => client.call(computer, 'answer', input, ACTING))
  }

  /** With `onlyIfItAsks`, an agent that bypasses its permissions is refused. */
  message(
    agent: KnownAgent,
    text: string,
    { onlyIfItAsks }: { onlyIfItAsks: boolean },
  ): Promise<Delivery> {
    const input = { sessionId: agent.channel?.id ?? '', text, onlyIfItAsks }
    return this.#act(agent, (client) => client.call(agent.computer, 'message', input, ACTING))
  }

  interrupt(agent: KnownAgent): Promise<boolean> {
    const input = { sessionId: agent.channel?.id ?? '' }
    return this.#act(agent, (client) => client.call(agent.computer, 'interrupt', input, ACTING))
  }

  /** Installs the hooks of the kinds that need one, or removes them. Resolves to the settings concerned. */
  async setUp(computer: Computer, { remove }: { remove: boolean }) {
    const kinds = this.parts.kinds.all.filter(hasChannel)
    const done = kinds.map(async (kind) => {
      if (!kind.channel.hook) return []
      const hook = remove ? undefined : await readFile(kind.channel.hook, 'utf8')
      const input = { ...(await this.#settings(computer, kind)), hook }
      const files = await clientOf(kind).call(computer, 'setUp', input, { acts: true })
      return { agent: kind.title ?? kind.name, files }
    })
    const results = (await Promise.all(done)).flat()
    await this.lookAgain(computer.name)
    return results
  }

  #followed(): Followed[] {
    const { kinds, registry } = this.parts
    return kinds.all
      .filter(hasChannel)
      .filter(({ name }) => kinds.isRead(name) || registry.steering)
  }

  async #settings(computer: Computer, kind: AgentKind) {
    const { kinds } = this.parts
    return {
      kind: toProcessKind(kind, kinds.dirOf(kind.name)),
      homes: kinds.otherHomesOf(kind.name, computer.name),
      ownFolder: join((await computer.facts()).gangwayHome, 'agents', kind.name),
    }
  }

  async #watch(watch: Watch, ended: AbortSignal): Promise<void> {
    const { computer, kind } = watch
    do {
      const round = (watch.round = new AbortController())
      const options = {
        timeoutMs: Infinity,
        signal: AbortSignal.any([ended, round.signal]),
        onEvent: (report: ChannelReport) => this.#take(watch, report),
      }
      await clientOf(kind)
        .call(computer, 'watch', await this.#settings(computer, kind), options)
        .catch((error: unknown) => {
          if (!round.signal.aborted) throw error
        })
    } while (watch.round.signal.aborted && !ended.aborted)
  }

  /** A report comes as an event, and again with the result of a call, in either order. */
  #take(watch: Watch, report: ChannelReport | undefined): void {
    if (report && report.version > watch.version) this.#apply(watch, report)
  }

  #apply(watch: Watch, report: ChannelReport): void {
    const { registry, listSoon } = this.parts
    const [computer, source] = [watch.computer.name, watch.kind.name]
    Object.assign(watch, { version: report.version, problem: report.problem })
    registry.observe(computer, (roster) => {
      roster.seeChannel(source, report)
      // Its first log may be in a folder that is not watched yet.
      if (
        report.sessions.some(
          ({ id, state }) => state === 'working' && !roster.get(source, id)?.listed,
        )
      )
        listSoon(computer, source)
    })
    watch.onLoaded()
  }

  async #act<Outcome>(
    { computer, kind }: KnownAgent,
    call: (
      client: ProgramClient<ChannelProgram>,
    ) => Promise<{ outcome: Outcome; report?: ChannelReport }>,
  ): Promise<Outcome> {
    const watch = this.#watches.get(computer.name)?.get(kind)
    if (!watch) {
      const problem = `Nothing was done: ${computer.name} has not connected yet.`
      throw new GangwayError('COMPUTER_OFFLINE', problem, 'Try again, or call status.')
    }
    const { outcome, report } = await call(clientOf(watch.kind))
    this.#take(watch, report)
    return outcome
  }
}

function hasChannel(kind: AgentKind): kind is Followed {
  return kind.channel !== undefined
}

function clientOf({ channel }: Followed) {
  return new ProgramClient<ChannelProgram>(channel.program)
}

function newWatch(computer: Computer, kind: Followed): Watch {
  let onLoaded = (): void => undefined
  const loaded = new Promise<void>((resolve) => (onLoaded = resolve))
  return { computer, kind, version: 0, loaded, onLoaded }
}
