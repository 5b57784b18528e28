import type { TObject } from 'typebox'
import { helperOf } from '../computer/handle.js'
import { codeOf, GangwayError, messageOf, toolAdvice } from '../../protocol/errors.js'
import type { Ending, Position } from '../../protocol/jobs.js'
import { MAX_RESULT_CHARS, MAX_WAIT_MS } from '../limits.js'
import type { Checker } from '../schema/checker.js'
import type { ToolContext } from '../tools/tool.js'
import type { AskRunner, GatewayRunner } from './gateway-runner.js'
import type { JobKind, JobReply, RunningJob } from './kind.js'
import { joinOutput, lastLines, noticeOfSkip, PROGRESS_CHARS } from './progress.js'
import type { JobRecord, JobRecords } from './records.js'

/** What a result and the progress beside it share. */
export const SHARED_CHARS = MAX_RESULT_CHARS - 1000
/** How much of a stream is read at once for a kind that makes its own progress lines. */
const LINES_BYTES = 256 * 1024
/** A waiting client hears from a silent job this often, and from a noisy one no more than this. */
const SILENCE_MS = 5000
const GATHER_MS = 250
const ANSWER_MS = 7000
const CUT_SHORT = 'The wait was cut short, which does not stop the job. Call get_job.'

export const START: Position = { stdout: 0, stderr: 0 }

/** These say that a computer could not be asked, and nothing of how a job fared. */
const UNREACHED = new Set(['COMPUTER_OFFLINE', 'OUTCOME_UNKNOWN', 'WRONG_MACHINE', 'CANCELLED'])
export const isUnreached = (error: unknown) => UNREACHED.has(codeOf(error) ?? '')

/** A kind, with the check for its stored data compiled once. */
export interface KnownKind<Data extends TObject = TObject, Result extends object = object> {
  declared: JobKind<Data, Result>
  data: Checker<Data>
}

interface PageTerms {
  newest: boolean
  /** The most that it may take, as JSON. */
  chars?: number
}

/** The state to report for an ending, before the job's kind has judged its output. */
export function stateOf({ state }: Ending, { confirmed }: JobRecord) {
  if (state !== 'unclaimed') return state
  return confirmed ? 'lost' : 'failed'
}

/** One job, as one call sees it. */
export class Job<Data extends TObject = TObject, Result extends object = object> {
  readonly id: string
  readonly #request: AskRunner

  constructor(
    private readonly record: JobRecord,
    private readonly kind: KnownKind<Data, Result>,
    private readonly records: JobRecords,
    private readonly context: ToolContext,
    private readonly inGateway: GatewayRunner,
  ) {
    this.id = record.id
    this.#request = record.outcome === null ? helperOf(context.computer) : inGateway.ask
  }

  get elapsedMs(): number {
    return Math.max(0, Date.now() - Date.parse(this.record.startedAt))
  }

  get fractionDone(): number | undefined {
    return this.inGateway.fractionDone(this.id)
  }

  /** How it ended, or undefined if it is still running after `waitMs` or the call is cancelled. */
  async wait(waitMs: number, after = START): Promise<Ending | undefined> {
    const { id, context } = this
    const { signal } = context
    const deadline = performance.now() + waitMs
    let read = after
    let seen = after
    let latest = 'Running'
    for (;;) {
      const left = Math.max(0, Math.min(deadline - performance.now(), SILENCE_MS))
      const { ending, size } = await this.#request(
        'awaitJob',
        { id, waitMs: left, beyond: seen, gatherMs: GATHER_MS },
        { signal, deadlineMs: left + ANSWER_MS },
      )
      if (ending) this.records.markEnded(id)
      if (waitMs === 0 || signal.aborted) return ending
      let lines: string[] = []
      // What a terminal shows can change without any line being added to the log.
      if (!ending || size.stdout > seen.stdout || size.stderr > seen.stderr) {
        const { body, next } = await this.progress(read, { newest: true })
        lines = lastLines(body, this.kind.declared.progress ? 10 : 1)
        read = next
        seen = size
      }
      if (lines.length === 0 && !ending) lines = [latest]
      for (latest of lines) context.progress(`${latest} (${Math.round(this.elapsedMs / 1000)} s)`)
      if (ending || performance.now() >= deadline) return ending
    }
  }

  /** Even if the wait fails, the caller must learn the id of the job that it has started. */
  async waitOrLeave(waitMs: number): Promise<JobReply<Result>> {
    if (waitMs <= 0) return { job: this.id, state: 'running', progress: '' }
    let ending: Ending | undefined
    try {
      ending = await this.wait(Math.min(waitMs, MAX_WAIT_MS))
      return await (ending ? this.result(ending) : this.leave())
    } catch (error) {
      // Only the kind's verdict on an ended job fails the call. get_job will report any other fault.
      if (ending && !isUnreached(error)) throw error
      return { job: this.id, state: 'running', progress: CUT_SHORT }
    }
  }

  /** The reply of a call that ends while its job goes on. It never fails. */
  async leave(): Promise<RunningJob> {
    const page = await this.progress(START, { newest: true }).catch(() => ({ text: CUT_SHORT }))
    return { job: this.id, state: 'running', progress: page.text }
  }

  async cancel(): Promise<Ending> {
    const ending = await this.#request('cancelJob', { id: this.id }, { acts: true })
    this.records.markEnded(this.id)
    return ending
  }

  /** One page of progress: the next after `after` or, with `newest`, the last. */
  async progress(after: Position, { newest, chars = PROGRESS_CHARS }: PageTerms) {
    const { declared } = this.kind
    const wholeLines = declared.progress !== undefined
    const room = wholeLines ? LINES_BYTES : chars - 500
    const page = await this.#request('readJob', { id: this.id, after, newest, room, wholeLines })
    const lines = page.stdout.text.split('\n').filter(Boolean)
    const own = declared.progress?.(lines, { data: this.#data(), elapsedMs: this.elapsedMs })
    const body = joinOutput(page, own)
    return { body, text: noticeOfSkip(page, newest) + body, next: page.next, more: page.more }
  }

  stateOf(ending: Ending) {
    return stateOf(ending, this.record)
  }

  /** What the tool that started it returns. */
  async result(ending: Ending, maxResultChars = SHARED_CHARS - PROGRESS_CHARS) {
    const { id } = this
    const state = this.stateOf(ending)
    if (state === 'failed') {
      throw new GangwayError('FAILED', `${id} never started, so nothing ran.`, 'Start it again.')
    }
    const output = (maxOutput?: number) =>
      this.#request('jobOutput', { id, maxOutput }).catch((error: unknown) => {
        // Passed on as it is, this would read as the kind's verdict that the job failed.
        const cause = error instanceof GangwayError ? error.problem : messageOf(error)
        const problem = `${id} has ended, but its output could not be read. ${cause}`
        throw new GangwayError(
          'OUTCOME_UNKNOWN',
          problem,
          toolAdvice('get_job', 'Do not repeat it: try get_job again.', 'Do not repeat it.'),
        )
      })
    const ended = {
      id,
      data: this.#data(),
      state,
      exitCode: ending.exitCode ?? null,
      error: this.inGateway.errorOf(id),
      durationMs: ending.durationMs,
      maxResultChars,
      output,
    }
    return { ...(await this.kind.declared.result(ended, this.context)), job: id, state }
  }

  #data() {
    const checked = this.kind.data.check(JSON.parse(this.record.data))
    if (checked.ok) return checked.value
    const problem = `${this.id} was started by a version of ${this.record.tool} that this one cannot read.`
    throw new GangwayError('STORE_FAILED', problem, 'Upgrade the plugin, or start the job again.')
  }
}
