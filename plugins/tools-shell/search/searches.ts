import { pathToFileURL } from 'node:url'
import { Semaphore } from 'async-mutex'
import {
  fixOnComputer,
  GangwayError,
  type Check,
  type Computer,
  type ToolContext,
} from 'gangway-mcp/plugin'
import { ProgramClient } from 'gangway-mcp/program'
import type { Found, run, Search } from './search.program.js'

const program = new ProgramClient<typeof run>(new URL('search.program.cjs', import.meta.url))
const ANSWER_MS = 5000
const SEARCHES_AT_ONCE = 4

/** Runs searches on computers, and sends ripgrep to those that have none. */
export class Searches {
  /** Where the gateway's own ripgrep lies, on each computer that needed it. */
  readonly #supplied = new Map<string, string>()
  /** Each search takes all of a computer's cores, so a token's searches there take turns. */
  readonly #turns = new Map<string, Semaphore>()

  run(search: Search, { computer, caller }: ToolContext): Promise<Found> {
    const key = `${caller.id} ${computer.name}`
    const turns = this.#turns.get(key) ?? new Semaphore(SEARCHES_AT_ONCE)
    this.#turns.set(key, turns)
    return turns.runExclusive(() => this.#search(search, computer))
  }

  async #search(search: Search, computer: Computer): Promise<Found> {
    const attempt = () => {
      const input = { ...search, supplied: this.#supplied.get(computer.name) }
      return program.call(computer, 'findPage', input, { timeoutMs: search.timeoutMs + ANSWER_MS })
    }
    try {
      return await attempt()
    } catch (error) {
      if (!(error instanceof GangwayError) || error.code !== 'PROGRAM_MISSING') throw error
      const own = await ownRipgrepFor(computer)
      if (!own) throw new GangwayError(error.code, error.problem, await installAdvice(computer))
      this.#supplied.set(computer.name, await computer.upload(own))
      return attempt()
    }
  }
}

/** The gateway's own binary, if the computer is of its kind. */
async function ownRipgrepFor(computer: Computer): Promise<URL | undefined> {
  const { platform, arch } = await computer.facts()
  if (platform !== process.platform || arch !== process.arch) return undefined
  // The binary is an optional dependency of this package, which throws without it.
  const own = await import('@vscode/ripgrep').catch(() => undefined)
  return own && pathToFileURL(own.rgPath)
}

async function installAdvice(computer: Computer): Promise<string> {
  const isMac = (await computer.facts()).platform === 'darwin'
  return fixOnComputer(isMac ? 'brew install ripgrep' : 'sudo apt-get install -y ripgrep')
}

/** Says nothing unless `search_files` would fail. */
export async function ripgrepCheck(computer: Computer): Promise<Check[]> {
  if (await ownRipgrepFor(computer)) return []
  if ((await computer.exec(['sh', '-c', 'command -v rg'])).exitCode === 0) return []
  const detail = 'rg is not installed, and search_files needs it.'
  return [
    { name: 'ripgrep', ok: false, optional: true, detail, fix: await installAdvice(computer) },
  ]
}
