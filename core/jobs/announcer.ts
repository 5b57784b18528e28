import type { Events } from '../events/events.js'
import type { Needs } from '../events/needs.js'
import type { Ending } from '../../protocol/jobs.js'
import { DAY_MS } from '../../protocol/time-units.js'
import type { Store } from '../store/store.js'
import { fromNow } from '../times.js'
import { stateOf } from './job.js'
import type { JobRecord, JobRecords } from './records.js'

export interface AnnouncerParts {
  store: Store
  events: Events
  needs: Needs
}

const ENDINGS = {
  done: 'finished',
  failed: 'never started',
  timed_out: 'ran out of time',
  cancelled: 'was cancelled',
  lost: 'was lost',
}

/** Tells of each background job's end once: as an event and, if it went wrong, as a need. */
export class Announcer {
  /** The waits of calls that started a job. Each says whether it gave its caller the ending. */
  readonly #waits = new Map<string, Promise<boolean>>()

  constructor(
    private readonly parts: AnnouncerParts,
    private readonly records: JobRecords,
  ) {}

  /** A job whose ending its own call reports never went into the background. */
  deferTo(id: string, wasReported: Promise<boolean>): void {
    this.#waits.set(id, wasReported)
    void wasReported.then((reported) => {
      if (reported) this.parts.store.writer.eventually(() => this.records.markAnnounced(id))
      this.#waits.delete(id)
    })
  }

  async announce(id: string, ending: Ending): Promise<void> {
    if (await this.#waits.get(id)) return
    const { db, writer } = this.parts.store
    const announceOnce = db.transaction(() => {
      const record = this.records.get(id)
      if (record && this.records.markAnnounced(id)) this.#tell(record, ending)
    })
    writer.eventually(() => announceOnce.immediate())
  }

  /**
   * An attached command's link has ended, and its computer may stay away for long. Its true ending, once
   * that is known, corrects or clears this need.
   */
  tellOfCutOff(id: string): void {
    this.parts.store.writer.eventually(() => {
      const record = this.records.get(id)
      if (!record || record.announced) return
      const summary = `A job was cut off with the link to its computer, unless it ended just then: ${record.label}`
      this.#raise({ ...about(record), summary })
    })
  }

  #tell(record: JobRecord, ending: Ending): void {
    const { exitCode, durationMs } = ending
    const state = stateOf(ending, record)
    const how = exitCode ? `failed with exit code ${exitCode}` : ENDINGS[state]
    const summary = `A job ${how}: ${record.label}`
    const told = { ...about(record), state, exitCode, durationMs, summary }
    const quiet = state === 'cancelled' || undefined
    const raisesNeed = (!quiet && exitCode !== 0) || undefined
    this.parts.events.emit({ ...told, type: 'job.ended', quiet, raisesNeed })
    if (raisesNeed) this.#raise(told)
    else if (record.attached) this.parts.needs.clear('core', record.id, record.computer)
  }

  #raise(told: ReturnType<typeof about> & { summary: string }): void {
    const need = { ...told, key: told.job, expiresAt: fromNow(DAY_MS) }
    this.parts.needs.raise('core', { ...need, kind: 'failed' })
  }
}

function about({ id: job, tool, label, computer }: JobRecord) {
  return { job, tool, label, computer, audience: { tool } }
}
