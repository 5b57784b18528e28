import { posix } from 'node:path'
import {
  adviceText,
  cutText,
  escapeGlob,
  GangwayError,
  type Check,
  type Computer,
} from 'gangway-mcp/plugin'
import pTimeout from 'p-timeout'
import { findGrok, signInAdvice, type Installation } from './installation.js'

/** Core gives a check 4 s. */
const ANSWER_DEADLINE_MS = 3500
/** A slow CLI is left to finish, for it may be half-way through renewing its login. */
const CLI_DEADLINE_MS = 30_000

const SIGNED_IN = /^You are (logged in with .+|using .+)$/m
const SIGNED_OUT = /^You are not authenticated/m

/** Says whether the CLI is installed and signed in. It spends no quota. */
export function grokCheck(configured?: string): (computer: Computer) => Promise<Check[]> {
  const underWay = new Map<string, Promise<Check>>()
  return async (computer) => {
    const { name } = computer
    const check =
      underWay.get(name) ?? examine(computer, configured).finally(() => underWay.delete(name))
    underWay.set(name, check)
    const slow = unusable('The Grok CLI is slow to say if it is signed in.', 'Call status again.')
    return [await pTimeout(check, { milliseconds: ANSWER_DEADLINE_MS, fallback: () => slow })]
  }
}

async function examine(computer: Computer, configured?: string): Promise<Check> {
  try {
    return await checkLogin(computer, await findGrok(computer, configured))
  } catch (error) {
    if (!(error instanceof GangwayError) || !computer.online) throw error
    return unusable(error.problem, error.fix)
  }
}

async function checkLogin(computer: Computer, { program, folder }: Installation): Promise<Check> {
  const ask = async () => {
    const signal = AbortSignal.timeout(CLI_DEADLINE_MS)
    const env = { GROK_DISABLE_AUTOUPDATER: '1' }
    const { stdout, stderr } = await computer.exec([program, 'models'], { env, signal })
    return stdout + stderr
  }
  const hasLogin = async () =>
    (await computer.files.scan([escapeGlob(posix.join(folder, 'auth.json'))])).length > 0

  let said = await ask()
  // The run that renews an expired token still reports that there is none.
  if (SIGNED_OUT.test(said) && (await hasLogin())) said = await ask()

  if (SIGNED_OUT.test(said))
    return unusable('The Grok CLI is signed out.', adviceText(signInAdvice(program)))
  const how = SIGNED_IN.exec(said)?.[1]
  if (how === undefined) {
    const problem = `${program} did not say if it is signed in. It printed: ${cutText(said.trim(), 300)}`
    return unusable(problem, "Check that it is xAI's Grok CLI, and update it.")
  }
  const caveat = how.startsWith('using') ? ' Only a real call shows whether the key is valid.' : ''
  return { name: 'grok', ok: true, detail: `The Grok CLI is ${how}${caveat}` }
}

function unusable(detail: string, fix: string): Check {
  return { name: 'grok', ok: false, optional: true, detail, fix }
}
