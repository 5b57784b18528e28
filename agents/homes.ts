// Where a kind of agent keeps its files, and which of them are secret.
import { join } from 'node:path/posix'
import { escapeGlob, type Computer } from 'gangway-mcp/plugin'
import type { AgentKind, Home } from './define.js'

/** A folder with this name wherever it lies, and a second account's beside it, such as `NAME-work`. */
export function anywhere(name: string): string[] {
  return [`**/${name}`, `**/${name}[-_.]*`]
}

/** A glob for these names, and also their backups or a database's write-ahead log. */
export function withCopies(...names: string[]): string {
  return `{${names.flatMap((name) => [name, `${name}*`]).join(',')}}`
}

/** A relative folder starts from home, which a deny glob must spell out. */
export function anchored(dir: string): string {
  return (/^[~/]/.test(dir) ? dir : `~/${dir}`).replace(/(?<=.)\/+$/, '')
}

export function asGlob(dir: string): string {
  return escapeGlob(anchored(dir))
}

/** The home of the agents that are started from the user's login environment. */
export async function homeOn(computer: Computer, { usual, variable, inside = '' }: Home) {
  const moved = variable && (await computer.facts()).env[variable]
  return moved ? join(moved, inside) : usual
}

/** The globs of a kind's secret files: wherever its home usually is, or else in the folder `dir`. */
export function secretsOf({ home, secrets }: AgentKind, dir?: string) {
  const homes = dir === undefined ? home && placesOf(home) : [asGlob(dir)]
  const spellOut = (globs: readonly string[] = []) =>
    globs.flatMap((glob) =>
      homes && !/^([~/$]|\*\*)/.test(glob) ? homes.map((each) => `${each}/${glob}`) : glob,
    )
  return { logins: spellOut(secrets?.logins), logs: spellOut(secrets?.logs) }
}

function placesOf({ usual, variable, inside = '', places = [asGlob(usual)] }: Home): string[] {
  return variable ? [...places, join(`$${variable}`, inside)] : [...places]
}
