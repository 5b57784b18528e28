import { randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { isDeepStrictEqual } from 'node:util'
import type { McpServer } from '@agentclientprotocol/sdk'
import {
  SavedSession,
  SESSION_FILE,
  Settings,
  SETTINGS_FILE,
  type Answer,
  type Letter,
} from '../mailbox.js'
import { Agent, AgentFailure } from './agent.js'
import type { MailboxFolder } from './mailbox-folder.js'
import { composePrompt, Turn } from './turn.js'

const STARTED_ANEW =
  'The agent could not restore the earlier conversation, so this message began a new one.'
const CANNOT_MAKE_IT_ASK =
  'This agent cannot be made to ask before it acts, so permissions: deny refuses only what it chooses to ask about.'

interface Live {
  agent: Agent
  session: SavedSession
}

/** One ongoing conversation, over however many runs of the agent it takes. */
export class Conversation {
  #live: Live | undefined

  constructor(
    private readonly mailbox: MailboxFolder,
    private readonly toolServer: McpServer,
  ) {}

  /** Whether stopping the agent now would lose the conversation. */
  get livesOnlyInMemory(): boolean {
    const agent = this.#live?.agent
    return agent !== undefined && agent.running && !agent.canRestore
  }

  /** Gives some messages to the agent as one turn, and files the answer to each. */
  async deliver(letters: readonly Letter[]): Promise<void> {
    const answer = await this.#takeTurn(letters)
    if (!answer) return
    const sharedTurn = letters.length > 1 || undefined
    for (const { handle } of letters) this.mailbox.answer(handle, { ...answer, sharedTurn })
  }

  async stop(): Promise<void> {
    await this.#live?.agent.stop()
    this.#live = undefined
  }

  /** Undefined if the messages were paused or withdrawn while the agent was starting. */
  async #takeTurn(letters: readonly Letter[]): Promise<Answer | undefined> {
    const settings = this.mailbox.read(SETTINGS_FILE, Settings)
    if (!settings) throw new Error(`${SETTINGS_FILE} is missing or damaged`)
    const turn = new Turn(settings)
    try {
      const { agent, session } = await this.#ready(settings, turn)
      const waiting = new Set(this.mailbox.waiting().map(({ handle }) => handle))
      if (!letters.every(({ handle }) => waiting.has(handle))) return undefined
      if (settings.permissions === 'deny' && !agent.isInChosenMode) turn.note(CANNOT_MAKE_IT_ASK)
      const current = `${settings.briefing}\n\n${settings.toolBriefing}`
      const briefing = session.briefing === current ? undefined : current
      const prompt = composePrompt(letters, randomBytes(4).toString('hex'), briefing)
      this.mailbox.take(letters.map(({ handle }) => handle))
      const response = await agent.prompt(session.sessionId, prompt, turn)
      // An agent drops a refused prompt from its history, and the briefing with it.
      if (briefing !== undefined && response.stopReason !== 'refusal')
        this.mailbox.write(SESSION_FILE, Object.assign(session, { briefing }))
      return turn.ended(response)
    } catch (error) {
      if (!(error instanceof AgentFailure)) throw error
      // A new process also picks up a new sign-in, so the old one stays only if it must.
      if (!(error.isRecoverable && this.livesOnlyInMemory)) await this.stop()
      return turn.failed(error.message)
    }
  }

  async #ready(settings: Settings, turn: Turn): Promise<Live> {
    const live = this.#live
    const launch = (given: Settings) => ({ ...given, briefing: undefined })
    if (live?.agent.running && isDeepStrictEqual(launch(live.agent.settings), launch(settings)))
      return live
    await this.stop()
    if (!existsSync(settings.folder))
      throw new AgentFailure(`The project’s folder, ${settings.folder}, no longer exists.`)

    const newAgent = () => new Agent(settings, this.toolServer)
    const saved = this.mailbox.read(SESSION_FILE, SavedSession)
    const restored = saved && (await withAgent(newAgent(), (agent) => restore(agent, saved)))
    if (restored) return (this.#live = restored)

    // A failed restore may have left the agent hung or dead, so this is another process.
    const fresh = await withAgent(newAgent(), async (agent) => {
      return { agent, session: { sessionId: await agent.newSession() } }
    })
    this.mailbox.write(SESSION_FILE, fresh.session)
    if (saved) turn.note(STARTED_ANEW)
    return (this.#live = fresh)
  }
}

async function restore(agent: Agent, session: SavedSession) {
  return (await agent.restore(session.sessionId)) ? { agent, session } : undefined
}

/** Initializes a new agent, and stops it again unless `open` gives something. */
async function withAgent<Opened>(
  agent: Agent,
  open: (agent: Agent) => Promise<Opened>,
): Promise<Opened> {
  let opened: Opened | undefined
  try {
    await agent.initialize()
    return (opened = await open(agent))
  } finally {
    if (opened === undefined) await agent.stop()
  }
}
