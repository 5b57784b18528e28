import * as acp from '@agentclientprotocol/sdk'
import { HOUR_MS } from 'gangway-mcp/time-units'
import pTimeout from 'p-timeout'
import type { Settings } from '../mailbox.js'
import { AgentProcess } from './agent-process.js'
import { callsLentTool, capabilities, chooseMode, promptMarks } from './dialects.js'
import { chooseOption } from './permissions.js'
import { MAX_REASON_CHARS, type Turn } from './turn.js'

const PROTOCOL_VERSION = 1
const AUTH_REQUIRED = -32000
const MAX_TURN_MS = 6 * HOUR_MS
const EXIT_WAIT_MS = 2000
const CANCEL_GRACE_MS = 2000

/** Its message becomes the `error` of the answer. */
export class AgentFailure extends Error {
  constructor(
    message: string,
    /** The agent answered with an error, and could take another message as it is. */
    readonly isRecoverable = false,
  ) {
    super(message)
  }
}

/** One running agent, spoken to in the Agent Client Protocol. */
export class Agent {
  readonly #process: AgentProcess
  readonly #connection: acp.ClientConnection
  #capabilities: acp.AgentCapabilities = {}
  #isInChosenMode = false
  /** Updates outside a turn, such as the history that `session/load` replays, are no reply. */
  #current: { sessionId: string; turn: Turn; silence: NodeJS.Timeout } | undefined

  constructor(
    readonly settings: Settings,
    private readonly toolServer: acp.McpServer,
  ) {
    this.#process = new AgentProcess(settings.command, settings.folder)
    this.#connection = acp
      .client({ name: 'gangway' })
      .onNotification('session/update', ({ params }) => {
        this.#current?.silence.refresh()
        if (params.sessionId === this.#current?.sessionId) this.#current.turn.record(params.update)
      })
      .onRequest('session/request_permission', ({ params }) => this.#decide(params))
      .connect(this.#process.stream)
  }

  get running(): boolean {
    return this.#process.running && !this.#connection.signal.aborted
  }

  /** Whether a conversation can outlast this process. */
  get canRestore(): boolean {
    return Boolean(this.#capabilities.sessionCapabilities?.resume ?? this.#capabilities.loadSession)
  }

  /** False if it offers no mode that is known to make it ask before it acts. */
  get isInChosenMode(): boolean {
    return this.#isInChosenMode
  }

  async initialize(): Promise<void> {
    const request: acp.InitializeRequest = {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { _meta: capabilities(this.settings) },
    }
    const asked = this.#connection.agent.request('initialize', request)
    const response = await this.#withStartTimeout(asked)
    if (response.protocolVersion !== PROTOCOL_VERSION) {
      throw new AgentFailure(
        `The agent speaks version ${response.protocolVersion} of ACP, and Gangway needs version ${PROTOCOL_VERSION}.`,
      )
    }
    this.#capabilities = response.agentCapabilities ?? {}
  }

  async newSession(): Promise<string> {
    const request: acp.NewSessionRequest = {
      cwd: this.settings.folder,
      mcpServers: [this.toolServer],
    }
    const asked = this.#connection.agent.request('session/new', request)
    const { sessionId, modes } = await this.#withStartTimeout(asked)
    await this.#setMode(sessionId, modes)
    return sessionId
  }

  /** Says whether the agent has the conversation again. */
  async restore(sessionId: string): Promise<boolean> {
    const { sessionCapabilities, loadSession } = this.#capabilities
    const request = { sessionId, cwd: this.settings.folder, mcpServers: [this.toolServer] }
    const { agent } = this.#connection
    // Older agents answer with null.
    const attempt = (asked: Promise<Pick<acp.LoadSessionResponse, 'modes'> | null>) =>
      this.#withStartTimeout(asked).then(
        (response) => response ?? {},
        (error: unknown) => {
          console.error(`The conversation was not restored. ${String(error)}`)
          return undefined
        },
      )
    let restored: Pick<acp.LoadSessionResponse, 'modes'> | undefined
    if (sessionCapabilities?.resume)
      restored = await attempt(agent.request('session/resume', request))
    if (loadSession) restored ??= await attempt(agent.request('session/load', request))
    if (restored) await this.#setMode(sessionId, restored.modes)
    return restored !== undefined
  }

  async prompt(sessionId: string, text: string, turn: Turn): Promise<acp.PromptResponse> {
    const { agent } = this.#connection
    const { silenceTimeoutMs } = this.settings
    const silent = new AbortController()
    const silence = setTimeout(() => silent.abort(), silenceTimeoutMs)
    this.#current = { sessionId, turn, silence }
    this.#process.clearStderr()
    const request: acp.PromptRequest = {
      sessionId,
      prompt: [{ type: 'text', text }],
      _meta: promptMarks(text, this.settings),
    }
    const response = agent.request('session/prompt', request)
    try {
      const limits = { milliseconds: MAX_TURN_MS, signal: silent.signal }
      return await pTimeout(this.#settle(response), limits)
    } catch (error) {
      if (error instanceof AgentFailure) throw error
      // Only the agent knows which commands it has running, so it gets a moment to end them.
      const cancelled = Promise.allSettled([
        agent.notify('session/cancel', { sessionId }),
        response,
      ])
      this.#current = undefined
      await pTimeout(cancelled, { milliseconds: CANCEL_GRACE_MS, message: false })
      const what = silent.signal.aborted
        ? `said nothing for ${silenceTimeoutMs / 1000} s`
        : `spent ${MAX_TURN_MS / HOUR_MS} hours on one turn`
      throw this.#failure(`${what}, and was stopped`)
    } finally {
      this.#current = undefined
      clearTimeout(silence)
    }
  }

  async stop(): Promise<void> {
    this.#connection.close()
    await this.#process.stop()
  }

  /** A restored session may be back in the agent's default mode, so every opening ends with this. */
  async #setMode(sessionId: string, modes: acp.SessionModeState | null | undefined): Promise<void> {
    const modeId = modes && chooseMode(modes, this.settings)
    if (!modeId) return
    const asked = this.#connection.agent.request('session/set_mode', { sessionId, modeId })
    await this.#withStartTimeout(asked)
    this.#isInChosenMode = true
  }

  #decide({ options, toolCall }: acp.RequestPermissionRequest): acp.RequestPermissionResponse {
    // With `deny` it has only those of Gangway's tools that read, and they would be useless if refused.
    const answer = callsLentTool(toolCall, this.settings) ? 'allow' : this.settings.permissions
    const option = chooseOption(options, answer)
    this.#current?.silence.refresh()
    this.#current?.turn.decided(toolCall, option?.kind.startsWith('allow') ? 'allowed' : 'refused')
    if (!option) return { outcome: { outcome: 'cancelled' } }
    return { outcome: { outcome: 'selected', optionId: option.optionId } }
  }

  #withStartTimeout<Response>(response: Promise<Response>): Promise<Response> {
    const milliseconds = this.settings.startTimeoutMs
    const what = `did not answer within ${milliseconds / 1000} s of starting. Check that its command speaks ACP`
    const fallback = () => Promise.reject(this.#failure(what))
    return pTimeout(this.#settle(response), { milliseconds, fallback })
  }

  #failure(what: string, isRecoverable?: boolean): AgentFailure {
    const { stderrTail } = this.#process
    const stderr = stderrTail ? ` Its stderr ends: ${stderrTail}` : ''
    return new AgentFailure(`The agent ${what.replace(/\.$/, '')}.${stderr}`, isRecoverable)
  }

  /** The response, or else an `AgentFailure` with the agent's own reason. */
  #settle<Response>(response: Promise<Response>): Promise<Response> {
    return new Promise((resolve, reject) => {
      const fail = (what: string, isRecoverable?: boolean) =>
        reject(this.#failure(what, isRecoverable))
      void this.#process.ended.then(fail)
      response.then(resolve, (error: unknown) => {
        // A broken pipe usually means that the process is exiting, so wait to report its exit status.
        if (!(error instanceof acp.RequestError))
          setTimeout(fail, EXIT_WAIT_MS, `stopped speaking ACP (${String(error)})`)
        else if (error.code === AUTH_REQUIRED && /auth/i.test(error.message))
          fail(`is not signed in: ${reasonOf(error)}. Sign it in on the computer, and ask again`)
        else fail(`reported an error: ${reasonOf(error)}`, error.code !== AUTH_REQUIRED)
      })
    })
  }
}

/** The message is often only "Internal error", with the cause in the data. */
function reasonOf({ message, data }: acp.RequestError): string {
  const details = typeof data === 'object' && data && 'details' in data ? data.details : data
  if (details === undefined || details === null) return message.slice(0, MAX_REASON_CHARS)
  const cause = typeof details === 'string' ? details : JSON.stringify(details)
  return `${message} (${cause})`.slice(0, MAX_REASON_CHARS)
}
