import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, readlinkSync, renameSync, symlinkSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import type { ComputerFacts } from '../computer/computer.js'
import { GangwayError } from '../protocol/errors.js'
import { loginEnvironment } from './login-environment.js'
import type { Setup } from './protocol.js'

/** The computer as the helper knows it, and the two checks that precede every request. */
export class Machine {
  readonly home: string
  readonly gangwayHome: string
  /** What commands run with. It is complete once `claim` has returned. */
  env: NodeJS.ProcessEnv
  readonly #token = randomUUID()
  #pinnedId: string | undefined
  #fence: string | undefined

  constructor(private readonly setup: Setup) {
    this.env = this.#configured(process.env)
    this.home = this.env.HOME ?? homedir()
    const durable = join(this.home, 'cli-config')
    this.gangwayHome =
      this.env.GANGWAY_HOME ??
      (existsSync(durable) ? join(durable, 'gangway') : join(this.home, '.gangway'))
  }

  /** Makes a path absolute. `~` and relative paths start from home. */
  resolve(path: string): string {
    return resolve(this.home, /^~(\/|$)/.test(path) ? `.${path.slice(1)}` : path)
  }

  /** The machine id as it is now: empty if it cannot be read. */
  identify(): string {
    if (this.setup.identityFile === undefined) return ''
    try {
      return readFileSync(this.resolve(this.setup.identityFile), 'utf8').trim()
    } catch {
      return ''
    }
  }

  /** Called once the gateway has accepted this machine: makes this helper the one that works. */
  async claim(id: string | undefined): Promise<ComputerFacts> {
    this.#pinnedId = id
    this.#verifyIdentity()
    this.env = this.#configured(await loginEnvironment(this.env))
    this.#fenceOutOthers()
    const { home, gangwayHome, env } = this
    return { home, gangwayHome, env, node: process.execPath }
  }

  verify(): void {
    this.#verifyIdentity()
    if (this.#isSuperseded()) {
      const problem = 'A newer link to this computer has taken over, so nothing ran.'
      throw new GangwayError('COMPUTER_OFFLINE', problem, 'Try again.')
    }
  }

  #verifyIdentity(): void {
    const file = this.setup.identityFile
    if (file === undefined) return
    const id = this.identify()
    if (id === this.#pinnedId && id !== '') return
    throw new GangwayError(
      'WRONG_MACHINE',
      `The machine id in ${file} is ${id ? 'not the pinned one' : 'empty or unreadable'}, so nothing ran.`,
      id ? 'Call status for the fix.' : 'This is normal early in a boot: try again shortly.',
    )
  }

  // The token is a link's target rather than a file's content, which a full disk could refuse.
  #fenceOutOthers(): void {
    const fence = join(this.gangwayHome, 'run', `helper-${this.setup.linkId}`)
    try {
      mkdirSync(dirname(fence), { recursive: true, mode: 0o700 })
      symlinkSync(this.#token, `${fence}.${this.#token}`)
      renameSync(`${fence}.${this.#token}`, fence)
      this.#fence = fence
    } catch {
      // With a read-only home, the owner needs a working shell more than this second guard.
    }
  }

  #isSuperseded(): boolean {
    try {
      return this.#fence !== undefined && readlinkSync(this.#fence) !== this.#token
    } catch {
      return false // Somebody tidied the folder away. No newer helper has started since.
    }
  }

  #configured(base: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const inherited = Object.entries(base).filter(([name]) => !this.setup.withheld.includes(name))
    return { ...Object.fromEntries(inherited), ...this.setup.env }
  }
}
