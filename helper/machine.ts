import { randomUUID } from 'node:crypto'
import * as fs from 'node:fs'
import { arch, homedir, platform } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import type { Readable } from 'node:stream'
import type { Command, ComputerFacts } from '../protocol/commands.js'
import { GangwayError, toolAdvice } from '../protocol/errors.js'
import { readMachineId } from '../protocol/machine-id.js'
import type { Setup } from '../protocol/wire.js'
import { loginEnvironment } from './commands/login-environment.js'
import type { Prepared } from './commands/supervise.js'

export interface RequestContext {
  machine: Machine
  /** Aborted when the gateway cancels the request, or the link ends. */
  signal: AbortSignal
  /** These two resolve once the link has taken what they were given. */
  emit: (event: unknown) => Promise<void>
  sendBytes: (data: Buffer) => Promise<void>
  /** The raw bytes that follow the request. It errors unless all of them arrive. */
  body: () => Readable
}

/** The computer as the helper knows it, and the two checks that precede every request. */
export class Machine {
  readonly home: string
  readonly gangwayHome: string
  /** What commands run with. It is complete once `claim` has returned. */
  env: NodeJS.ProcessEnv
  readonly #token = randomUUID()
  #pinnedId: string | undefined
  #ownerFile: string | undefined

  constructor(private readonly setup: Setup) {
    this.env = this.#configured(process.env)
    this.home = this.env.HOME ?? homedir()
    const durable = join(this.home, 'cli-config')
    this.gangwayHome =
      this.env.GANGWAY_HOME ??
      (fs.existsSync(durable) ? join(durable, 'gangway') : join(this.home, '.gangway'))
  }

  /** Names the gateway and its computer, and is the same for each of their helpers. */
  get linkId(): string {
    return this.setup.linkId
  }

  /** Makes a path absolute. `~` and relative paths start from home. */
  resolve(path: string): string {
    return resolve(this.home, /^~(\/|$)/.test(path) ? `.${path.slice(1)}` : path)
  }

  prepare({ argv: [program = '', ...args], ...command }: Command): Prepared {
    const cwd = this.resolve(command.cwd ?? '~')
    if (!fs.statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new GangwayError(
        'NOT_FOUND',
        `The folder ${cwd} does not exist.`,
        'Choose another cwd.',
      )
    }
    // Node would pass "A=B": "c" on as A, with the value "B=c"; node-pty would cut a value at a NUL.
    for (const [name, value] of Object.entries(command.env ?? {})) {
      if (/^[^=\0]+$/.test(name) && !value.includes('\0')) continue
      const problem = `The variable ${JSON.stringify(name.slice(0, 100))} cannot be set.`
      const fix = 'A name cannot be empty or hold "=", and neither name nor value can hold a NUL.'
      throw new GangwayError('INVALID_ARGUMENTS', problem, fix)
    }
    const argv = [program.startsWith('~/') ? this.resolve(program) : program, ...args]
    return { argv, cwd, env: { ...this.env, ...command.env }, stdin: command.stdin }
  }

  /** The machine id as it is now: empty if it cannot be read. */
  identify(): string {
    const file = this.setup.identityFile
    return file === undefined ? '' : readMachineId(this.resolve(file))
  }

  /** Called once the gateway has accepted this machine: makes this helper the one that works. */
  async claim(id: string | undefined): Promise<ComputerFacts> {
    this.#pinnedId = id
    this.#verifyIdentity()
    const login = await loginEnvironment(this.env)
    this.env = this.#configured(login.env)
    this.#takeOver()
    const { home, gangwayHome, env } = this
    return {
      home,
      gangwayHome,
      env,
      node: process.execPath,
      platform: platform(),
      arch: arch(),
      profileProblem: login.problem,
    }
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
      id
        ? toolAdvice('status', 'Call status for the fix.')
        : 'This is normal early in a boot: try again shortly.',
    )
  }

  // The newest helper records its token, and older ones refuse to work once they see it. The token is a
  // symlink's target, because a full disk could refuse a file's content.
  #takeOver(): void {
    const file = join(this.gangwayHome, 'run', `helper-${this.setup.linkId}`)
    try {
      fs.mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
      fs.symlinkSync(this.#token, `${file}.${this.#token}`)
      fs.renameSync(`${file}.${this.#token}`, file)
      this.#ownerFile = file
    } catch {
      // With a read-only home, the owner needs a working shell more than this second guard.
    }
  }

  #isSuperseded(): boolean {
    try {
      return this.#ownerFile !== undefined && fs.readlinkSync(this.#ownerFile) !== this.#token
    } catch {
      return false // Somebody tidied the folder away. No newer helper has started since.
    }
  }

  #configured(base: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const inherited = Object.entries(base).filter(([name]) => !this.setup.withheld.includes(name))
    return { ...Object.fromEntries(inherited), ...this.setup.env }
  }
}
