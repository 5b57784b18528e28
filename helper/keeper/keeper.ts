import { spawn } from 'node:child_process'
import { once } from 'node:events'
import * as fs from 'node:fs'
import { join } from 'node:path'
import { Loop } from '../../protocol/loop.js'
import { signalProcess } from '../commands/process-tree.js'
import { platform } from '../platform/index.js'
import { askGateway } from './ask.js'
import { updateAutostart } from './autostart.js'
import { ProcessLock } from './lock.js'
import { findKeepers, within } from './processes.js'
import { redialling } from './redial.js'
import { install, StagedKeeper } from './upgrade/staged-keeper.js'

const LOCK_CHECK_MS = 5000
const MAX_LOG_BYTES = 200_000

/** Its input closes when the keeper ends, however that happens, and then the link's whole group ends. */
const TIED_LINK = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$0" run </dev/null 3<&-'

export class Keeper {
  readonly path: string
  readonly #log: string
  readonly #lock: ProcessLock

  constructor(readonly home: string) {
    this.path = join(home, 'bin/keeper')
    this.#log = join(home, 'run/keeper.log')
    this.#lock = new ProcessLock(join(home, 'run/keeper.owner'))
  }

  /** Whoever runs the keeper, `~` must go on meaning what it did at enrolment. */
  get userHome(): string {
    return this.#setting('user-home')
  }

  /** Runs the link, and runs it again whenever it ends. */
  async run(): Promise<string> {
    this.#makeFolders()
    if (!this.#lock.tryTake()) return 'Another keeper is running.'
    this.#settleIn()
    await this.#holdLink(() => './link')
    return 'Stopped.'
  }

  /** Runs the staged link program while the old keeper waits, and takes over when the trial says so. */
  async runOnTrial(): Promise<string> {
    const staging = new StagedKeeper(this.home)
    let program = staging.link.staged
    const takeOver = async () => {
      await once(process, 'SIGUSR2')
      await this.#takeOver(staging)
      program = './link'
    }
    await Promise.all([takeOver(), this.#holdLink(() => program)])
    return 'Stopped.'
  }

  async stop(): Promise<void> {
    await within(5, async () => {
      const found = (await findKeepers(this.home)).map(({ pid }) => pid)
      const pids = [...found, this.#lock.holder()].filter((pid) => pid !== undefined)
      for (const pid of pids) signalProcess(pid, 'SIGKILL')
      return pids.length === 0
    })
  }

  async ensure(): Promise<string> {
    this.#makeFolders()
    const turn = new ProcessLock(join(this.home, 'run/ensure.owner'))
    await within(120, () => turn.tryTake())
    const { heard, done } = askGateway(this.home)
    const running = this.#lock.holder()
    if (running !== undefined) signalProcess(running, 'SIGCONT')
    if (running === undefined || !(await within(5, heard))) {
      await this.stop()
      const log = fs.openSync(this.#log, 'a')
      spawn('sh', [this.path, 'run'], { detached: true, stdio: ['ignore', log, log] }).unref()
    }
    if (!(await within(25, heard)) && this.#isInstalling()) {
      await within(300, () => !this.#isInstalling())
      await within(25, heard)
    }
    if (heard() && (await within(45, done))) return 'Linked to the gateway.'
    throw new Error(
      `The gateway has not answered. The keeper goes on trying. Its log ends:\n${this.#endOfLog()}\n` +
        "On the gateway, 'gangway status' says what is wrong.",
    )
  }

  async status(): Promise<string> {
    if (this.#lock.holder() === undefined)
      throw new Error(`Stopped. Start it with: ${this.path} ensure`)
    if (await within(5, askGateway(this.home).heard)) return 'Running, and linked to the gateway.'
    const problem = `Running, but the gateway does not answer. Redial with: ${this.path} ensure`
    throw new Error(`${problem}\n${this.#endOfLog()}`)
  }

  /** After each step the folder holds a keeper and a link program that work together. */
  async #takeOver(staging: StagedKeeper): Promise<void> {
    const found = await findKeepers(this.home)
    const old = found.filter(({ pid, parent }) => pid !== process.pid && parent !== process.pid)
    staging.lock.seize()
    install(staging.program)
    install(staging.script)
    // `stop` or `uninstall` has ended the old keeper meanwhile, and meant that no link should run.
    if (!old.some(({ pid }) => platform.birthOf(pid) !== undefined)) process.exit()
    // Only after that check, because a keeper that has lost the lock leaves by itself.
    this.#lock.seize()
    for (const { pid } of old) signalProcess(pid, 'SIGKILL')
    // This is now the only keeper, so it must go on. If a step fails, the gateway begins afresh.
    despiteFullDisk(() => {
      // Only now, because the keeper of 0.1.0 would not end what this link program leaves running.
      install(staging.link)
      install(staging.version)
    })
    despiteFullDisk(() => staging.clear())
    this.#settleIn()
  }

  /** What a keeper does once it has the lock. */
  #settleIn(): void {
    const checkLock = () => {
      // Two that cleared a stale lock in the same instant may both have taken it. The earlier one leaves.
      const holder = this.#lock.holder()
      if (holder !== undefined && holder !== process.pid) process.exit()
    }
    void new Loop({ run: checkLock, everyMs: LOCK_CHECK_MS }).start()
    despiteFullDisk(() => fs.writeFileSync(join(this.home, 'run/keeper.pid'), `${process.pid}\n`))
    despiteFullDisk(() => updateAutostart(this))
    // An update of the computer may reset modes.
    for (const path of [this.home, join(this.home, 'link/link')])
      despiteFullDisk(() => fs.chmodSync(path, 0o700))
  }

  #holdLink(program: () => string): Promise<void> {
    const env = { ...process.env, HOME: this.userHome }
    const log = fs.openSync(this.#log, 'a')
    const loop = redialling(async () => {
      if (fs.fstatSync(log).size > MAX_LOG_BYTES) despiteFullDisk(() => fs.ftruncateSync(log))
      despiteFullDisk(() => fs.writeSync(log, `${new Date().toISOString()} dialling\n`))
      const link = spawn('sh', ['-c', TIED_LINK, program()], {
        cwd: join(this.home, 'link'),
        env,
        detached: true,
        stdio: ['pipe', log, log],
      })
      await once(link, 'exit').finally(() => link.stdin?.destroy())
      return link.exitCode
    })
    // This signal asks for a dial now, and does no harm to a keeper that does not know it.
    process.on('SIGCONT', () => void loop.runNow())
    return loop.start()
  }

  /** A link that must first install a package leaves its pid in this file meanwhile. */
  #isInstalling(): boolean {
    const file = join(this.home, 'run/installing')
    const pid = fs.existsSync(file) ? Number(fs.readFileSync(file, 'utf8')) : 0
    return pid > 0 && platform.birthOf(pid) !== undefined
  }

  #makeFolders(): void {
    fs.mkdirSync(join(this.home, 'run/asks'), { recursive: true })
  }

  #setting(name: string): string {
    return fs.readFileSync(join(this.home, 'link', name), 'utf8').trimEnd()
  }

  #endOfLog(): string {
    return fs.readFileSync(this.#log, 'utf8').trimEnd().split('\n').slice(-5).join('\n')
  }
}

/** The owner needs the link most when the disk is full. On APFS or Btrfs, any change may fail then. */
function despiteFullDisk(write: () => unknown): void {
  try {
    write()
  } catch {
    // The link works without it.
  }
}
