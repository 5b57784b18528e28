import { randomUUID } from 'node:crypto'
import { TREE_VARIABLE } from '../platform/platform.js'
import { runProcess } from './supervise.js'

const PROFILE_DEADLINE_MS = 5000
const SHELL_STATE = new Set(['_', 'PWD', 'OLDPWD', 'SHLVL', 'PS1', TREE_VARIABLE])

/**
 * The environment that the user has in a terminal. sshd gives a command far less, and installers
 * such as nvm's add to PATH where only an interactive shell looks.
 */
export async function loginEnvironment(base: NodeJS.ProcessEnv) {
  const shell = base.SHELL ?? 'bash'
  let answer = await askShell(shell, base, { flags: '-ilc' })
  // A profile that ends by `exec`ing another shell drops our command, but that shell reads its input.
  // This is not tried first, because a profile that asks a question would take it for the answer.
  if (!answer.env && !answer.isLate)
    answer = await askShell(shell, base, { flags: '-ilc', alsoOnStdin: true })
  const why = answer.isLate
    ? `took over ${PROFILE_DEADLINE_MS / 1000} s`
    : 'ended without running a command'
  const problem = answer.env ? undefined : `\`${shell} -il\` ${why}`
  // Most profiles start tmux, or whatever else went wrong, only in an interactive shell.
  const login = answer.env ?? (await askShell(shell, base, { flags: '-lc' })).env
  // Debian's /etc/profile replaces PATH, so what we were started with is put back after it.
  const folders = [login?.PATH, base.PATH].flatMap((path) => path?.split(':') ?? [])
  return { env: { ...base, ...login, PATH: [...new Set(folders)].join(':') }, problem }
}

async function askShell(
  shell: string,
  env: NodeJS.ProcessEnv,
  { flags, alsoOnStdin }: { flags: string; alsoOnStdin?: boolean },
): Promise<{ env?: NodeJS.ProcessEnv; isLate?: boolean }> {
  const id = randomUUID()
  // The marker is printed in two parts, so that a shell which echoes its input does not print it.
  const command = `printf %s: ${id}; env -0; printf %s: ${id}`
  const stdin = alsoOnStdin ? ` ${command}\n` : undefined
  const options = {
    argv: [shell, flags, command],
    cwd: '/',
    env,
    stdin,
    timeoutMs: PROFILE_DEADLINE_MS,
  }
  const result = await runProcess(options).catch(() => undefined)
  const [, listing] = result?.stdout.split(`${id}:`) ?? []
  if (!listing) return { isLate: result?.state === 'timed_out' }
  const variables = [...listing.matchAll(/([^=\0]+)=([^\0]*)\0/g)]
    .map(([, name = '', value]) => [name, value] as const)
    .filter(([name]) => !SHELL_STATE.has(name))
  return { env: Object.fromEntries(variables) }
}
