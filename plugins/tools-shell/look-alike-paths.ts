import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import { filesProgram } from './files-client.js'
import { describeLookAlike } from './look-alikes.js'

const PLAIN_PATH = /^[\w./~-]*$/

/** Gives what `work` does. If that finds nothing at `path`, the error names a look-alike. */
export async function namingLookAlike<Result>(
  computer: Computer,
  path: string,
  work: Promise<Result>,
): Promise<Result> {
  try {
    return await work
  } catch (error) {
    if (!(error instanceof GangwayError) || error.code !== 'NOT_FOUND') throw error
    const hint = await hintFor(computer, path).catch(() => undefined)
    if (hint === undefined) throw error
    throw new GangwayError(error.code, `${error.problem} ${hint}`, 'Use that name.')
  }
}

/** Before a write, which would otherwise make a second file or folder that nobody can tell from the first. */
export async function refuseLookAlike(computer: Computer, path: string): Promise<void> {
  // Most paths have no space, quote or accent, and are spared the round trip.
  const hint = PLAIN_PATH.test(path) ? undefined : await hintFor(computer, path)
  if (hint === undefined) return
  const fix = 'Use that name. To have both, make the new one with run_command first.'
  throw new GangwayError('NOT_FOUND', `${path} does not exist, and was not made. ${hint}`, fix)
}

async function hintFor(computer: Computer, path: string): Promise<string | undefined> {
  const twin = await filesProgram.call(computer, 'findLookAlike', path)
  if (!twin) return undefined
  return `There is a look-alike, ${twin.found}. ${describeLookAlike(twin.found, twin.given)}`
}
