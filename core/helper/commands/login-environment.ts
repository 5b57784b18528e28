import { randomUUID } from 'node:crypto'
import { TREE_VARIABLE } from './process-tree.js'
import { runProcess } from './supervise.js'

const PROFILE_DEADLINE_MS = 5000
const SHELL_STATE = new Set(['_', 'PWD', 'OLDPWD', 'SHLVL', 'PS1', TREE_VARIABLE])

/**
 * The environment that the user has in a terminal. sshd gives a command far less, and installers
 * such as nvm's add to PATH where only an interactive shell looks.
 */
export async function loginEnvironment(base: NodeJS.ProcessEnv): Promise<NodeJS.ProcessEnv> {
  // An interactive profile may never get to our command, if it starts tmux for instance.
  const login = (await askShell('-ilc', base)) ?? (await askShell('-lc', base)) ?? base
  // Debian's /etc/profile replaces PATH, so what we were started with is put back after it.
  const folders = [login.PATH, base.PATH].flatMap((path) => path?.split(':') ?? [])
  return { ...base, ...login, PATH: [...new Set(folders)].join(':') }
}

async function askShell(flags: string, env: NodeJS.ProcessEnv) {
  const marker = randomUUID()
  const argv = [env.SHELL ?? 'bash', flags, `printf ${marker}; env -0; printf ${marker}`]
  const options = { argv, cwd: '/', env, timeoutMs: PROFILE_DEADLINE_MS }
  const result = await runProcess(options).catch(() => undefined)
  const [, listing] = result?.stdout.split(marker) ?? []
  if (!listing) return undefined
  const variables = [...listing.matchAll(/([^=\0]+)=([^\0]*)\0/g)]
    .map(([, name = '', value]) => [name, value] as const)
    .filter(([name]) => !SHELL_STATE.has(name))
  return Object.fromEntries(variables)
}
