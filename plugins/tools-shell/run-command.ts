import {
  defineTool,
  JobState,
  MAX_JOB_MS,
  MAX_RESULT_CHARS,
  MAX_WAIT_MS,
  Type,
  type EndedJob,
  type JobStarter,
} from 'gangway-mcp/plugin'
import { HOUR_MS } from 'gangway-mcp/time-units'
import { bashInvocation, terminalInvocation } from './bash.js'

const MAX_OUTPUT = MAX_RESULT_CHARS - 1000
/** How long a call waits for a command that may outlast it. */
const WAIT_MS = 45_000
const DEFAULT_TIMEOUT_MS = HOUR_MS

const NO_RESULT_YET = { exitCode: null, stdout: '', stderr: '', omittedBytes: 0 }
const NOTES = {
  running: 'It has not finished. Do not run it again: follow it with get_job.',
  kept: 'Part of the output is left out. To read it, call get_job with this job and after: "0", and pass after back while more is true.',
  notKept:
    'Part of the output is left out, and the computer had no room to keep it. Check its disk.',
}

export const commandJob = {
  tool: 'run_command',
  data: Type.Object({}),
  async result(job: EndedJob<unknown>) {
    const { exitCode, durationMs, maxResultChars } = job
    const output = await job.output(maxResultChars - 500)
    return { exitCode, ...output, durationMs, note: noteOn({ ...output, job: job.id }) }
  },
}
type CommandResult = Awaited<ReturnType<typeof commandJob.result>>

export const runCommand = (jobs: JobStarter<object, CommandResult>, waitMs = WAIT_MS) =>
  defineTool({
    name: 'run_command',
    title: 'Run a command',
    description:
      'Runs a bash command on the computer and returns its exit code and output. Each call is a new shell. ' +
      'After 45 s it goes on as a job, and state is running: follow it with get_job. ' +
      'Long output keeps its start and end; get_job has the rest.',
    effect: 'control',
    input: Type.Object({
      command: Type.String({ minLength: 1 }),
      cwd: Type.Optional(Type.String({ description: 'Default: home.' })),
      env: Type.Optional(Type.Record(Type.String(), Type.String())),
      stdin: Type.Optional(Type.String()),
      timeoutMs: Type.Optional(
        Type.Integer({
          minimum: 1,
          maximum: MAX_JOB_MS,
          description: 'Then it and all that it started are ended. Default: an hour.',
        }),
      ),
      background: Type.Optional(
        Type.Boolean({ description: 'Return a job at once. It survives a lost link.' }),
      ),
      tty: Type.Optional(Type.Boolean({ description: 'Run in a terminal; stdin is typed.' })),
    }),
    output: Type.Object({
      state: JobState,
      exitCode: Type.Union([Type.Integer(), Type.Null()]),
      stdout: Type.String(),
      stderr: Type.String(),
      omittedBytes: Type.Integer(),
      durationMs: Type.Integer(),
      job: Type.Optional(Type.String()),
      progress: Type.Optional(Type.String({ description: 'A running job’s newest output.' })),
      note: Type.Optional(Type.String()),
    }),
    async run({ command, cwd, env, stdin, background, tty, ...input }, context) {
      const { timeoutMs = DEFAULT_TIMEOUT_MS } = input
      const invocation = (tty ? terminalInvocation : bashInvocation)(command, stdin)
      const request = { ...invocation, cwd, env, timeoutMs, label: command, data: {} }
      const mayOutlastCall = timeoutMs > MAX_WAIT_MS
      const isMeantAsJob = background === true || (mayOutlastCall && input.timeoutMs !== undefined)

      const exec = async () => {
        const terms = { maxOutput: MAX_OUTPUT, waitMs: mayOutlastCall ? waitMs : undefined }
        const reply = await jobs.exec({ ...request, ...terms }, context)
        if (reply.state === 'running') return reply
        const exitCode = reply.state === 'done' ? reply.exitCode : null
        return { ...reply, exitCode, note: noteOn(reply) }
      }
      const runAsJob = async () => {
        const job = await jobs.start({ ...request, tty }, context)
        if (background) return jobs.wait(job, 0, context)
        const reply = await jobs.wait(job, mayOutlastCall ? waitMs : MAX_WAIT_MS, context)
        if (isMeantAsJob || !context.signal.aborted) return reply
        // It is a job only for the sake of its terminal, and ends with its call as any command does.
        // If this fails, the reply must still name the job: "offline, try again" would run it twice.
        return jobs.cancel(job, context).catch(() => reply)
      }

      const started = performance.now()
      const reply = await (isMeantAsJob || tty ? runAsJob() : exec())
      if (reply.state !== 'running') {
        context.audit({ job: reply.job, exitCode: reply.exitCode })
        return reply
      }
      context.audit({ job: reply.job, exitCode: null, state: 'running' })
      const durationMs = Math.round(performance.now() - started)
      return { ...reply, ...NO_RESULT_YET, durationMs, note: NOTES.running }
    },
  })

function noteOn({ omittedBytes, job }: { omittedBytes: number; job?: string }) {
  if (omittedBytes === 0) return undefined
  return job === undefined ? NOTES.notKept : NOTES.kept
}
