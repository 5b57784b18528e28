import { execFile } from 'node:child_process'
import type { ProgramContext } from 'gangway-mcp/program'

const DEADLINE_MS = 10_000
const MAX_OUTPUT = 48 * 1024 * 1024

export interface RunOptions {
  stdin?: string
  cwd?: string
  timeoutMs?: number
}

export interface Ran {
  ending: 'succeeded' | 'failed' | 'missing' | 'late' | 'too large'
  stdout: string
  stderr: string
}

/** Runs a program in the login environment. */
export function runProgram(
  [program = '', ...args]: readonly string[],
  { home, env }: Pick<ProgramContext, 'home' | 'env'>,
  { stdin, cwd = home, timeoutMs: timeout = DEADLINE_MS }: RunOptions = {},
): Promise<Ran> {
  const options = { cwd, env, timeout, maxBuffer: MAX_OUTPUT, killSignal: 'SIGKILL' } as const
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      let ending: Ran['ending'] = error ? 'failed' : 'succeeded'
      if (error?.code === 'ENOENT') ending = 'missing'
      else if (error?.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') ending = 'too large'
      else if (error?.killed) ending = 'late'
      resolve({ ending, stdout, stderr })
    })
    child.stdin?.on('error', () => undefined).end(stdin)
  })
}
