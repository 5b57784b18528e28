import {
  defineTool,
  JobState,
  MAX_JOB_MS,
  MAX_RESULT_CHARS,
  MAX_WAIT_MS,
  Type,
  type EndedJob,
  type JobReply,
  type JobStarter,
} from 'gangway-mcp/plugin'
import { bashInvocation, terminalInvocation } from './bash.js'

const MAX_OUTPUT = MAX_RESULT_CHARS - 1000
const DEFAULT_TIMEOUT_MS = 45_000
const BACKGROUND_TIMEOUT_MS = 3_600_000

export const commandJob = {
  tool: 'run_command',
  data: Type.Object({}),
  async result(job: EndedJob<unknown>) {
    const { exitCode, durationMs, maxResultChars } = job
    return { exitCode, ...(await job.output(maxResultChars - 500)), durationMs }
  },
}
type CommandResult = Awaited<ReturnType<typeof commandJob.result>>

export const runCommand = (jobs: JobStarter<object, CommandResult>) =>
  defineTool({
    name: 'run_command',
    title: 'Run a command',
    description:
      'Runs a bash command on the computer and returns its exit code and output. Each call is a new shell. ' +
      'Long output keeps its start and end; redirect it to a file to read it all. ' +
      'At timeoutMs the command and all that it started are ended. ' +
      'If state is running, it goes on as a job: follow it with get_job.',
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
          description: 'Default: 45000, or an hour with background. Over 50000 makes a job.',
        }),
      ),
      background: Type.Optional(Type.Boolean({ description: 'Return a job at once.' })),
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
    }),
    async run({ command, cwd, env, stdin, background, tty, ...input }, context) {
      const { timeoutMs = background ? BACKGROUND_TIMEOUT_MS : DEFAULT_TIMEOUT_MS } = input
      const invocation = (tty ? terminalInvocation : bashInvocation)(command, stdin)
      const options = { ...invocation, cwd, env, timeoutMs }
      const outlastsCall = background === true || timeoutMs > MAX_WAIT_MS
      if (!outlastsCall && !tty) {
        const result = await context.computer.exec(invocation.argv, {
          ...options,
          maxOutput: MAX_OUTPUT,
        })
        const exitCode = result.state === 'done' ? result.exitCode : null
        context.audit({ exitCode })
        return { ...result, exitCode }
      }

      const started = performance.now()
      const job = await jobs.start({ ...options, tty, label: command, data: {} }, context)
      const waitMs = outlastsCall ? DEFAULT_TIMEOUT_MS : MAX_WAIT_MS
      let reply = await jobs.wait(job, background ? 0 : waitMs, context)
      // A short command is a job only for the sake of its terminal, and ends with its call as any does.
      if (!outlastsCall && context.signal.aborted) {
        // If this fails, the reply must still name the job: "offline, try again" would run it twice.
        reply = await jobs.cancel(job, context).catch(() => reply)
      }
      const result = asResult(reply, Math.round(performance.now() - started))
      context.audit({ job, exitCode: result.exitCode })
      return result
    },
  })

function asResult(reply: JobReply<CommandResult>, durationMs: number) {
  if (reply.state !== 'running') return reply
  return { ...reply, exitCode: null, stdout: '', stderr: '', omittedBytes: 0, durationMs }
}
