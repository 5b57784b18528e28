import type { FastifyBaseLogger } from 'fastify'
import Type from 'typebox'
import { GangwayError } from '../../protocol/errors.js'
import { EndedJobs, type Jobs } from '../jobs/jobs.js'
import type { Store } from '../store/store.js'
import type { Pipeline, ValidCall } from '../tools/pipeline.js'
import { defineTool } from '../tools/tool.js'
import { AFTER_RESTORE, AGENTS_CARRY_ON, PauseRecord, type PauseState } from './pause-record.js'

type Listener = () => void | Promise<void>

/** The owner's stop switch. While it is on, the gateway starts nothing. */
export class Pause {
  readonly onPause: Listener[] = []
  readonly onResume: Listener[] = []
  readonly #record
  #state: PauseState | undefined

  constructor(
    private readonly core: { store: Store; pipeline: Pipeline; jobs: Jobs; log: FastifyBaseLogger },
  ) {
    this.#record = new PauseRecord(core.store)
    this.#state = this.#record.read()
  }

  get isOn(): boolean {
    return this.#state !== undefined
  }

  check(call: ValidCall): void {
    if (!this.isOn || !isHeld(call)) return
    if (this.#state?.cause === 'restore') {
      const problem = `The gateway is paused, so this call did not run. ${AFTER_RESTORE.why}`
      throw new GangwayError('PAUSED', problem, AFTER_RESTORE.next)
    }
    const problem =
      'The owner has paused the gateway, so this call did not run. Reading still works.'
    throw new GangwayError(
      'PAUSED',
      problem,
      'Only the owner can end the pause, with `gangway resume`.',
    )
  }

  get state(): PauseState | undefined {
    return this.#state
  }

  get tools() {
    const pause = defineTool({
      name: 'pause',
      title: 'Pause the gateway',
      description: 'Refuses every call that acts, and holds all queued work, until resume.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({
        cancel: Type.Boolean({ default: false, description: 'Also end running calls and jobs.' }),
      }),
      output: Paused,
      run: async ({ cancel }) => {
        this.core.store.writer.now(() => this.#record.begin('owner'))
        this.#state = this.#record.read()
        for (const listener of this.onPause) void this.#tell(listener)
        const ended = cancel ? await this.#cancelRunning() : undefined
        return { paused: true, note: AGENTS_CARRY_ON, ...ended }
      },
    })
    const resume = defineTool({
      name: 'resume',
      title: 'Resume the gateway',
      description: 'Ends a pause, and lets the queued work go.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({}),
      output: Type.Object({ paused: Type.Boolean() }),
      run: () => {
        this.core.store.writer.now(() => this.#record.end())
        const listeners = this.isOn ? this.onResume : []
        this.#state = undefined
        for (const listener of listeners) void this.#tell(listener)
        return { paused: false }
      },
    })
    return [pause, resume]
  }

  async #cancelRunning() {
    const { pipeline, jobs } = this.core
    const problem = 'The owner paused the gateway during this call.'
    // The calls end first, so that a job which one of them is starting is not missed.
    const calls = await pipeline.cancel(
      new GangwayError('PAUSED', problem, 'Ask the owner.'),
      isHeld,
    )
    return { calls, jobs: await jobs.cancelAll() }
  }

  async #tell(listener: Listener): Promise<void> {
    try {
      await listener()
    } catch (error) {
      this.core.log.error({ err: error }, 'a plugin failed to follow a pause or a resume')
    }
  }
}

export const Paused = Type.Object({
  paused: Type.Boolean(),
  note: Type.String(),
  calls: Type.Optional(Type.Integer({ description: 'How many were cancelled.' })),
  jobs: Type.Optional(EndedJobs),
})

function isHeld({ tool, input }: Pick<ValidCall, 'tool' | 'input'>): boolean {
  return tool.effect !== 'read' && !tool.ownerOnly && tool.whilePaused?.(input) !== true
}
