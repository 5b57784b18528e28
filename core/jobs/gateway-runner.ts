// Runs the jobs whose work is a function in the gateway, and answers for them as the helper does for its own.
import pTimeout from 'p-timeout'
import { codeOf, dataOf, GangwayError, type ErrorData } from '../../protocol/errors.js'
import type { Ending, StreamPage } from '../../protocol/jobs.js'
import type { InputOf, ResultOf } from '../../protocol/operations.js'
import type { GatewayWork } from './kind.js'
import type { JobRecords } from './records.js'

/** How often a waiting call passes on the newest line of progress. */
const REPORT_MS = 1000

type Name = 'awaitJob' | 'watchJob' | 'cancelJob' | 'readJob' | 'jobOutput'
type Operations = { [N in Name]: (input: InputOf<N>) => Promise<ResultOf<N>> }

/** How to ask about one job, wherever it runs. */
export type AskRunner = <N extends Name>(
  name: N,
  input: InputOf<N>,
  options?: { signal?: AbortSignal; deadlineMs?: number; acts?: boolean },
) => Promise<ResultOf<N>>

interface Outcome {
  ending: Ending
  stdout: string
  stderr: string
  error?: ErrorData
}

interface Running {
  control: AbortController
  ended: Promise<void>
  progress: { line: string; fraction?: number }
}

/** What is stored while the job runs, and so what is found if the gateway stops first. */
export const LOST = JSON.stringify({
  ending: { state: 'lost', durationMs: 0 },
  stdout: '',
  stderr: '',
} satisfies Outcome)

export class GatewayRunner {
  readonly #running = new Map<string, Running>()

  constructor(private readonly records: JobRecords) {}

  start(id: string, work: GatewayWork, timeoutMs: number): void {
    const control = new AbortController()
    const progress = { line: '' }
    const ended = perform(work, progress, control.signal, timeoutMs).then((outcome) => {
      this.records.keepOutcome(id, JSON.stringify(outcome))
      this.#running.delete(id)
      this.records.markEnded(id)
    })
    this.#running.set(id, { control, ended, progress })
  }

  isRunning(id: string): boolean {
    return this.#running.has(id)
  }

  fractionDone(id: string): number | undefined {
    return this.#running.get(id)?.progress.fraction
  }

  errorOf(id: string): GangwayError | undefined {
    const { error } = this.#outcome(id)
    return error && new GangwayError(error.code, error.problem, error.fix)
  }

  readonly ask: AskRunner = (name, input) => this.#operations[name](input)

  readonly #operations: Operations = {
    awaitJob: async ({ id, waitMs }) => {
      const milliseconds = Math.max(1, Math.min(waitMs, REPORT_MS))
      await pTimeout(this.#running.get(id)?.ended ?? Promise.resolve(), {
        milliseconds,
        message: false,
      })
      const ending = this.isRunning(id) ? undefined : this.#outcome(id).ending
      return { ending, size: { stdout: 0, stderr: 0 } }
    },
    watchJob: async ({ id }) => {
      await this.#running.get(id)?.ended
      return this.#outcome(id).ending
    },
    cancelJob: async ({ id }) => {
      const running = this.#running.get(id)
      running?.control.abort()
      await running?.ended
      return this.#outcome(id).ending
    },
    readJob: async ({ id, after }) => {
      const page = (text: string): StreamPage => ({ text, skippedBytes: 0, next: 0, more: false })
      const screen = this.#running.get(id)?.progress.line ?? ''
      return { stdout: page(''), stderr: page(''), screen, next: after, more: false }
    },
    jobOutput: async ({ id }) => {
      const { stdout, stderr } = this.#outcome(id)
      return { stdout, stderr, omittedBytes: 0 }
    },
  }

  #outcome(id: string): Outcome {
    return JSON.parse(this.records.get(id)?.outcome ?? LOST) as Outcome
  }
}

/** Work that succeeds is `done`, even if it was asked to stop just before. */
async function perform(
  work: GatewayWork,
  progress: Running['progress'],
  cancel: AbortSignal,
  timeoutMs: number,
): Promise<Outcome> {
  const started = performance.now()
  const deadline = AbortSignal.timeout(timeoutMs)
  const end = (state: Ending['state'], exitCode?: number): Ending => {
    return { state, exitCode, durationMs: Math.round(performance.now() - started) }
  }
  const report = (line: string, fraction?: number) => {
    progress.line = line
    progress.fraction = fraction
  }
  try {
    const stdout = await work(report, AbortSignal.any([cancel, deadline]))
    return { ending: end('done', 0), stdout, stderr: '' }
  } catch (error) {
    let ending = end('done', 1)
    if (cancel.aborted || deadline.aborted) ending = end(cancel.aborted ? 'cancelled' : 'timed_out')
    if (codeOf(error) === 'OUTCOME_UNKNOWN') ending = end('lost')
    const data = error instanceof GangwayError ? dataOf(error) : undefined
    return { ending, stdout: '', stderr: String(error), error: data }
  }
}
