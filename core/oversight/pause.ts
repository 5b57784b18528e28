import type { FastifyBaseLogger } from 'fastify'
import Type from 'typebox'
import { GangwayError } from '../protocol/errors.js'
import { EndedJobs, type Jobs } from '../jobs/jobs.js'
import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'
import type { Pipeline, ValidCall } from '../tools/pipeline.js'
import { defineTool, type Tool } from '../tools/tool.js'

const MIGRATIONS = ['CREATE TABLE pause (one INTEGER PRIMARY KEY, since TEXT NOT NULL) STRICT']

export const AGENTS_CARRY_ON = 'The agents themselves carry on with what they were doing.'

type Listener = () => void | Promise<void>

/** The owner's stop switch. While it is on, the gateway starts nothing. */
export class Pause {
  readonly onPause: Listener[] = []
  readonly onResume: Listener[] = []
  #since: string | undefined

  constructor(
    private readonly core: { store: Store; pipeline: Pipeline; jobs: Jobs; log: FastifyBaseLogger },
  ) {
    const db = core.store.migrate('core/pause', MIGRATIONS)
    this.#since = db.prepare<[], string>('SELECT since FROM pause').pluck().get()
  }

  get isOn(): boolean {
    return this.#since !== undefined
  }

  check(call: ValidCall): void {
    if (!this.isOn || !isHeld(call)) return
    const problem =
      'The owner has paused the gateway, so this call did not run. Reading still works.'
    throw new GangwayError(
      'PAUSED',
      problem,
      'Only the owner can end the pause, with `gangway resume`.',
    )
  }

  get since(): string | undefined {
    return this.#since
  }

  get tools(): Tool[] {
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
        this.#store('INSERT OR IGNORE INTO pause VALUES (1, ?)', fromNow())
        this.#since ??= fromNow()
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
        this.#store('DELETE FROM pause')
        const listeners = this.isOn ? this.onResume : []
        this.#since = undefined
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

  #store(statement: string, ...values: string[]): void {
    const { db, writer } = this.core.store
    writer.now(() => db.prepare(statement).run(...values))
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
