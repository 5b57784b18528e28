import { posix } from 'node:path'
import { escapeGlob, type Computer } from 'gangway-mcp/plugin'
import { toolBriefing } from './briefing.js'
import type { LentTools } from './lent-tools.js'
import {
  Answer,
  LOG_FILE,
  fileName,
  MAILBOX_VERSION,
  parseFile,
  PAUSED_FILE,
  SETTINGS_FILE,
  STAGES,
  stagesByHandle,
  type Settings,
} from './mailbox.js'
import { commandOn, type AgentOptions } from './options.js'
import type { MessageStore } from './store.js'

const RUNNER = new URL('runner/main.program.cjs', import.meta.url)
const TOOL_SERVER = new URL('bridge/server.program.cjs', import.meta.url)
const MAX_ANSWER_BYTES = 8 * 1024 * 1024
const MAX_STARTS_WITHOUT_ANSWER = 3
const PRIVATE_FILE = { ifExists: 'overwrite', mode: 0o600 } as const

const LOST =
  'The message’s files vanished from the computer, so the Coordinator may or may not have seen it. Ask it.'
const BEGUN = 'The Coordinator had the message, and may have acted on it. Ask it what it did.'
const WITHDRAWN = 'The owner withdrew the message. If its turn had begun, that goes on.'
const DAMAGED = 'The turn ended, but its answer was damaged on the computer. Ask what it did.'

/**
 * Writes one conversation's messages to its mailbox, reads their answers, and keeps its runner going.
 * A lost link or a crash may cut any step short, so each is safe to repeat. Syncs must not overlap.
 */
export class MailboxSync {
  readonly #closed = new AbortController()
  #isWatching = false
  #isServingTools = false
  #settingsWritten: string | undefined
  #wasPaused: boolean | undefined
  #startsWithoutAnswer = 0

  constructor(
    private readonly computer: Computer,
    private readonly store: MessageStore,
    private readonly agent: AgentOptions & Pick<Settings, 'dialects'>,
    private readonly tools: LentTools,
    private readonly id: string,
    private readonly onChange: () => void,
  ) {}

  async sync(isPaused: boolean): Promise<void> {
    const { gangwayHome, home } = await this.computer.facts()
    const folder = posix.join(gangwayHome, 'coordinator', MAILBOX_VERSION, this.id)
    await this.#withdraw(folder)
    await this.#setPaused(folder, isPaused)
    this.#serveTools(folder)
    if (!isPaused) await this.#post(folder, home)
    this.#watch(folder)
    await this.#collect(folder)
    if (!isPaused) await this.#keepRunning(folder)
  }

  close(): void {
    this.#closed.abort()
  }

  async #withdraw(folder: string): Promise<void> {
    for (const { handle, withdrawn } of this.store.unanswered(this.id)) {
      if (!withdrawn) continue
      await this.computer.files.remove(posix.join(folder, fileName(handle, 'letter')))
      this.store.saveAnswer(handle, failed(WITHDRAWN))
    }
  }

  async #setPaused(folder: string, isPaused: boolean): Promise<void> {
    if (isPaused === this.#wasPaused) return
    const [{ files }, path] = [this.computer, posix.join(folder, PAUSED_FILE)]
    this.#wasPaused = undefined
    await (isPaused ? files.write(path, '', PRIVATE_FILE) : files.remove(path))
    this.#wasPaused = isPaused
  }

  async #post(folder: string, home: string): Promise<void> {
    const write = (name: string, json: string) =>
      this.computer.files.write(posix.join(folder, name), json, PRIVATE_FILE)
    const letters = this.store.unposted(this.id)
    const { folder: projectFolder, briefing } = this.store.conversation(this.id)
    const command = commandOn(home, this.agent.command)
    const tools = this.tools.listed
    const settings: Settings = {
      ...this.agent,
      command,
      folder: projectFolder,
      briefing,
      tools,
      toolBriefing: toolBriefing(tools),
    }
    const json = JSON.stringify(settings)
    if (letters.length > 0 || json !== this.#settingsWritten) await write(SETTINGS_FILE, json)
    this.#settingsWritten = json

    for (const letter of letters) {
      await write(fileName(letter.handle, 'letter'), JSON.stringify(letter))
      this.store.markPosted(letter.handle)
    }
  }

  #watch(folder: string): void {
    if (this.#isWatching) return
    this.#isWatching = true
    // A watch ends with its link. The next sync that gets through starts another.
    const ended = () => (this.#isWatching = false)
    this.computer.files
      .watch([escapeGlob(folder)], this.onChange, this.#closed.signal)
      .then(ended, ended)
  }

  /** Also during a pause, since a turn under way may still read. */
  #serveTools(folder: string): void {
    if (this.#isServingTools) return
    this.#isServingTools = true
    void this.tools.serve(folder, this.#closed.signal).then(() => {
      this.#isServingTools = false
    })
  }

  async #collect(folder: string): Promise<void> {
    const { files } = this.computer
    const found = await stagesIn(this.computer, folder)
    for (const { handle, posted } of this.store.unanswered(this.id)) {
      if (!posted) continue
      if (found.get(handle)?.has('answer')) {
        const path = posix.join(folder, fileName(handle, 'answer'))
        const { data } = await files.read(path, { maxBytes: MAX_ANSWER_BYTES })
        this.store.saveAnswer(handle, parseFile(Answer, data.toString()) ?? failed(DAMAGED))
      } else if (!found.get(handle)?.has('letter')) {
        this.store.saveAnswer(handle, failed(LOST))
      } else continue
      this.#startsWithoutAnswer = 0
    }

    // This also clears up after a sync that was cut short.
    for (const { handle } of this.store.unanswered(this.id)) found.delete(handle)
    for (const handle of found.keys()) {
      for (const stage of STAGES) await files.remove(posix.join(folder, fileName(handle, stage)))
    }
  }

  async #keepRunning(folder: string): Promise<void> {
    const { computer } = this
    if (!this.store.unanswered(this.id).some(({ posted }) => posted)) return
    const name = `coordinator-${this.id}`
    if (await computer.isDetachedAlive(name)) return
    if (this.#startsWithoutAnswer >= MAX_STARTS_WITHOUT_ANSWER) return this.#giveUp(folder)
    const { node } = await computer.facts()
    const argv = [node, await computer.upload(RUNNER), folder, await computer.upload(TOOL_SERVER)]
    await computer.detach(name, argv, { log: posix.join(folder, LOG_FILE) })
    this.#startsWithoutAnswer++
  }

  /** Removes each letter before failing it, so that no later runner can deliver a failed message. */
  async #giveUp(folder: string): Promise<void> {
    const { computer } = this
    const log = await computer.files.read(posix.join(folder, LOG_FILE), { offset: -1000 })
    const reason = log.data.toString().trim() || 'it keeps ending. Check the disk and memory there.'
    const error = `Gangway’s runner for the Coordinator does not work on ${computer.name}: ${reason}`
    const found = await stagesIn(this.computer, folder)
    for (const { handle } of this.store.unanswered(this.id)) {
      await computer.files.remove(posix.join(folder, fileName(handle, 'letter')))
      const note = found.get(handle)?.has('taken') ? BEGUN : undefined
      this.store.saveAnswer(handle, { ...failed(error), note })
    }
    this.#startsWithoutAnswer = 0
  }
}

async function stagesIn(computer: Computer, folder: string) {
  const entries = await computer.files.scan([`${escapeGlob(folder)}/*`])
  return stagesByHandle(entries.map(({ path }) => posix.basename(path)))
}

function failed(error: string): Answer {
  return { status: 'failed', error }
}
