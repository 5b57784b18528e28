// A program for the computer, which program-plugin.js calls. It hashes files where they lie, so their
// bytes never cross the link. Bundle it first: docs/guides/programs.md has the command.
import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { defineProgram, GangwayError } from 'gangway-mcp/program'

export const run = defineProgram({ findDuplicates })

/**
 * @param {{ folder: string, maxFiles: number }} input
 * @param {import('gangway-mcp/program').ProgramContext<{ done: number, total: number }>} context
 */
async function findDuplicates({ folder, maxFiles }, context) {
  // The caller chose this folder, and nothing guards Node's own functions. So ask first.
  await context.checkRead(folder)
  const entries = await readdir(context.resolve(folder), { withFileTypes: true })
  const names = entries.filter((entry) => entry.isFile()).map(({ name }) => name)
  if (names.length > maxFiles)
    throw new GangwayError('TOO_LARGE', `${folder} has over ${maxFiles} files.`, 'Name another.')

  /** @type {Map<string, string[]>} */
  const byHash = new Map()
  for (const [done, name] of names.sort().entries()) {
    context.emit({ done, total: names.length })
    const path = join(context.resolve(folder), name)
    if (!(await context.mayRead(path))) continue
    const sha256 = createHash('sha256')
    await pipeline(createReadStream(path), sha256, { signal: context.signal })
    const hash = sha256.digest('hex')
    byHash.set(hash, [...(byHash.get(hash) ?? []), name])
  }
  return { groups: [...byHash.values()].filter((group) => group.length > 1) }
}
