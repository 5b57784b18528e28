import { posix } from 'node:path'
import {
  escapeGlob,
  GangwayError,
  shellJoin,
  toolAdvice,
  type Advice,
  type Computer,
} from 'gangway-mcp/plugin'

export interface Installation {
  /** The CLI's absolute path. */
  program: string
  /** Where it keeps its login and its conversations. */
  folder: string
}

/** Finds the CLI at the configured path or name, else where its installer puts it, else on PATH. */
export async function findGrok(computer: Computer, configured?: string): Promise<Installation> {
  const { home, env } = await computer.facts()
  const folder = env.GROK_HOME || posix.join(home, '.grok')
  const onPath = (name: string) =>
    (env.PATH ?? '')
      .split(':')
      .filter((each) => posix.isAbsolute(each))
      .map((each) => posix.join(each, name))

  let places = [posix.join(folder, 'bin/grok'), ...onPath('grok')]
  if (configured?.includes('/')) places = [posix.resolve(home, configured.replace(/^~\//, ''))]
  else if (configured) places = onPath(configured)

  const found = await computer.files.scan(places.map(escapeGlob))
  const files = new Set(found.filter(({ type }) => type === 'file').map(({ path }) => path))
  const program = places.find((place) => files.has(place))
  if (program !== undefined) return { program, folder }
  throw new GangwayError(
    'GROK_NOT_INSTALLED',
    `The Grok CLI is not ${configured ? `at ${configured}` : 'installed'} on ${computer.name}.`,
    'Install it there with: npm install -g @xai-official/grok. If it is somewhere else, set plugins.tools-imagine.grok to its path.',
  )
}

/** How to sign in without leaving the chat. */
export function signInAdvice(program: string): Advice {
  const command = shellJoin([program, 'login', '--device-auth'])
  const text = `Call run_command with background: true and the command: ${command}. Then get_job shows a link and a code: give both to the user.`
  return toolAdvice(['run_command', 'get_job'], text)
}
