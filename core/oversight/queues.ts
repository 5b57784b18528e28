import type { FastifyBaseLogger } from 'fastify'
import pTimeout from 'p-timeout'
import { Loop, type BackOff, type Rest } from '../../protocol/loop.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { Pause } from './pause.js'
import type { Tokens, Withdraw } from './tokens.js'

/** A round that ignores its signal must not keep the gateway from stopping, or from reloading. */
const STOP_DEADLINE_MS = 5000

/**
 * Work that callers have left for later, which the plugin stores itself. It is split into lanes, such as
 * one for each computer. A lane has one round at a time, and a back-off of its own.
 */
export interface QueueOptions {
  /** The lanes in which work waits. Each is woken at the start, and after a pause, a resume or a withdrawal. */
  lanes(): Iterable<string>
  /** One round, as for a `Loop`. None begins during a pause. */
  run(lane: string, signal: AbortSignal): Rest | Promise<Rest>
  /** Runs in place of `run` during a pause, for what must go on, such as taking work back. */
  whilePaused?(lane: string, signal: AbortSignal): Rest | Promise<Rest>
  /** Drops what a revoked token queued. It has 15 s, and may be called twice for one caller. */
  withdraw: Withdraw
  backOff?: BackOff
  /** By default a failed round is logged. */
  onError?(error: unknown, lane: string): void
}

export interface Queue {
  /** The lane's loop: `wake` it when work is added. Do not keep it, since an idle lane is let go. */
  lane(name: string): Pick<Loop, 'wake' | 'runNow' | 'nextRound' | 'error'>
}

/** Every plugin's queues. They run only while the gateway serves, and obey the owner's controls. */
export class Queues {
  readonly #all: Lanes[] = []
  #isServing = false

  constructor(private readonly core: { pause: Pause; tokens: Tokens }) {}

  add(options: QueueOptions, plugin: PluginIdentity): Queue {
    const { pause, tokens } = this.core
    const lanes = new Lanes(options, pause, plugin.log)
    const withdraw: Withdraw = async (callerId) => {
      await options.withdraw(callerId)
      lanes.wakeAll()
    }
    tokens.onWithdraw.push({ withdraw, plugin })
    pause.onPause.push(() => lanes.wakeAll())
    pause.onResume.push(() => lanes.wakeAll())
    this.#all.push(lanes)
    if (this.#isServing) lanes.start()
    return lanes
  }

  start(): void {
    this.#isServing = true
    for (const lanes of this.#all) lanes.start()
  }

  async stop(): Promise<void> {
    await Promise.all(this.#all.map((lanes) => lanes.stop()))
  }
}

class Lanes implements Queue {
  readonly #loops = new Map<string, Loop>()
  #state: 'loading' | 'serving' | 'stopped' = 'loading'

  constructor(
    private readonly options: QueueOptions,
    private readonly pause: Pause,
    private readonly log: FastifyBaseLogger,
  ) {}

  lane(name: string): Loop {
    return this.#loops.get(name) ?? this.#open(name)
  }

  wakeAll(): void {
    for (const name of this.options.lanes()) this.lane(name).wake()
  }

  start(): void {
    this.#state = 'serving'
    for (const loop of this.#loops.values()) void loop.start()
    this.wakeAll()
  }

  async stop(): Promise<void> {
    this.#state = 'stopped'
    await pTimeout(Promise.all([...this.#loops.values()].map((loop) => loop.stop())), {
      milliseconds: STOP_DEADLINE_MS,
      fallback: () => this.log.warn('queued work did not stop in time, and was left behind'),
    })
  }

  #open(name: string): Loop {
    const { options, pause, log } = this
    const loop = new Loop({
      run: (signal) =>
        pause.isOn ? options.whilePaused?.(name, signal) : options.run(name, signal),
      backOff: options.backOff,
      onError(error) {
        if (options.onError) options.onError(error, name)
        else log.warn({ err: error, lane: name }, 'queued work failed, and will be tried again')
      },
      onIdle: () => this.#loops.delete(name),
    })
    this.#loops.set(name, loop)
    if (this.#state === 'serving') void loop.start()
    if (this.#state === 'stopped') void loop.stop()
    return loop
  }
}
