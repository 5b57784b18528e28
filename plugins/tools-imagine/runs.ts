import { randomUUID } from 'node:crypto'
import { posix } from 'node:path'
import {
  cutText,
  GangwayError,
  MAX_WAIT_MS,
  Type,
  type Gangway,
  type Static,
  type ToolContext,
} from 'gangway-mcp/plugin'
import { Compile } from 'typebox/compile'
import type { Installation } from './installation.js'
import type { Request } from './requests.js'
import type { Order } from './run-grok.program.js'
import { Outcome } from './outcome.js'

const SCRIPT = new URL('./run-grok.program.cjs', import.meta.url)
/** Enough that the end of the output holds the whole of the script's last line. */
const OUTPUT_CHARS = 400_000
const RunData = Type.Object({ program: Type.String(), sessionId: Type.String() })
const outcomes = Compile(Outcome)

export const promptOf = (maxLength: number) => Type.String({ minLength: 1, maxLength })
export const waitOf = (defaultMs: number) =>
  Type.Integer({ minimum: 0, maximum: MAX_WAIT_MS, default: defaultMs })

interface RunKind<Result> {
  tool: string
  timeoutMs: number
  /** Makes the result of a run that reached its end, or throws the reason why there is none. */
  resultOf(
    outcome: Outcome,
    run: Static<typeof RunData>,
    context: ToolContext,
  ): Promise<Result> | Result
}

interface Run {
  grok: Installation
  request: Request
  label: string
  waitMs: number
  cwd?: string
  /** The conversation to continue. */
  resume?: string
}

/** Registers one tool's runs of the CLI as a kind of job. The function returned starts one and waits. */
export function addRunKind<Result extends object>(gangway: Gangway, kind: RunKind<Result>) {
  const jobs = gangway.addJobKind({
    tool: kind.tool,
    data: RunData,
    progress: (lines) => lines.filter((line) => line.startsWith('[')),
    async result(job, context) {
      const { sessionId } = job.data
      if (job.state !== 'done') return { sessionId }
      const outcome = outcomeIn(await job.output(OUTPUT_CHARS))
      return { sessionId, ...(await kind.resultOf(outcome, job.data, context)) }
    },
  })

  return async ({ grok, request, label, waitMs, cwd, resume }: Run, context: ToolContext) => {
    // We choose the session id, because the CLI would report its own only when the run ends.
    const data = { program: grok.program, sessionId: resume ?? randomUUID() }
    const answersFolder = posix.join(grok.folder, 'gangway-answers')
    const order: Order = { ...request, ...data, resume: resume !== undefined, answersFolder }
    const program = { script: SCRIPT, stdin: JSON.stringify(order), cwd }
    const job = await jobs.start({ ...program, timeoutMs: kind.timeoutMs, label, data }, context)
    return { sessionId: data.sessionId, ...(await jobs.wait(job, waitMs, context)) }
  }
}

function outcomeIn({ stdout, stderr }: { stdout: string; stderr: string }): Outcome {
  // A line that was not written to its end is not an outcome.
  const line = stdout.split('\n').at(-2)
  const outcome: unknown = line?.startsWith('{') ? JSON.parse(line) : undefined
  if (outcomes.Check(outcome)) return outcome
  throw new GangwayError(
    'GROK_FAILED',
    `The run ended with no report of what Grok did. ${cutText(stderr.trim(), 500)}`,
    'Check the disk and memory on the computer, and any changes, before calling again.',
  )
}
