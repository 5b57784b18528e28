import { GangwayError, takeWhatFits, type Computer, type ToolContext } from 'gangway-mcp/plugin'
import { MINUTE_MS } from 'gangway-mcp/time-units'
import type { Tabs } from '../tools-panes/public.js'
import { briefing, senderOf } from './briefing.js'
import type { Dispatcher } from './dispatcher.js'
import { ALL, findProject, listProjects } from './projects.js'
import { pageOf } from './reply-page.js'
import { ANSWERS_KEPT_DAYS, type Message, type MessageStore } from './store.js'

const ASKS_A_MINUTE = 10
const MAX_QUEUED = 100
const RECENT_LISTED = 10

/** What the three tools do. With no `dispatcher` the Coordinator is off. */
export class Coordinators {
  constructor(
    private readonly store: MessageStore,
    private readonly dispatcher: Dispatcher | undefined,
    private readonly tabs: () => Tabs,
  ) {}

  async list(start: number, { computer, computers, caller }: ToolContext) {
    if (!this.dispatcher) return { enabled: false, coordinators: [] }
    const { home } = await computer.facts()
    const projects = listProjects(await this.tabs().list(computer), home)
    const coordinators = takeWhatFits(projects.slice(start), 4000)
    const end = start + coordinators.length
    // A tab's id may have led a message to another computer than the default.
    const names = computers.map(({ name }) => name)
    const recent = this.store
      .recent(caller.id, names, RECENT_LISTED)
      .map((message) => ({ ...message, answered: message.answered === 1 }))
    return {
      enabled: true,
      coordinators,
      ...(end < projects.length && { total: projects.length, nextCursor: String(end) }),
      ...(recent.length > 0 && { recent }),
    }
  }

  async ask(request: { message: string; project: string; waitMs: number }, context: ToolContext) {
    const { caller } = context
    if (!this.dispatcher) throw switchedOff()
    if (request.message.trim() === '')
      throw new GangwayError('INVALID_ARGUMENTS', 'The message is blank.', 'Say what you want.')
    const computer = await this.#computerOf(request.project, context)
    const { home } = await computer.facts()
    const tabs = request.project === ALL ? [] : await this.tabs().list(computer)
    const project = findProject(request.project, tabs, home)

    this.#checkLimits(caller.id, computer.name, project.project)
    const message = this.store.accept({
      computer: computer.name,
      project: project.project,
      folder: project.folder,
      briefing: briefing(project),
      caller: caller.id,
      sender: senderOf(caller),
      text: request.message,
    })
    return this.#await(message, { waitMs: request.waitMs, offset: 0 }, context)
  }

  async reply(request: { handle: string; waitMs: number; offset: number }, context: ToolContext) {
    // Another client's handle gets the same error as an unknown one, so handles cannot be probed.
    const message = this.store.find(request.handle.trim(), context.caller.id)
    if (message && context.computers.some(({ name }) => name === message.computer))
      return this.#await(message, request, context)
    throw new GangwayError(
      'NOT_FOUND',
      `You have no message with the handle ${JSON.stringify(request.handle)}.`,
      `A handle works only for the client that asked, until ${ANSWERS_KEPT_DAYS} days after its answer. list_coordinators gives your latest.`,
    )
  }

  /** Gives `pending`, not an error, if the computer is away: the caller still needs the handle. */
  async #await(
    { handle, computer, conversation, answer: known }: Message,
    { waitMs, offset }: { waitMs: number; offset: number },
    { caller, signal, progress, mask }: ToolContext,
  ) {
    if (known) return { handle, computer, ...pageOf(mask(known), offset) }
    if (waitMs > 0) progress(`Waiting for the Coordinator to answer ${handle}`)
    const look = () => this.store.find(handle, caller.id)?.answer
    const problem = this.dispatcher
      ? await this.dispatcher.wait(conversation, () => look() !== undefined, waitMs, signal)
      : switchedOff().message
    const answer = look()
    if (answer) return { handle, computer, ...pageOf(mask(answer), offset) }
    const note = problem && `The message is kept, so do not send it again. ${problem}`
    return { handle, computer, status: 'pending' as const, ...(note && { note }) }
  }

  /** A tab's id leads to its computer, as it does in the pane tools. A title or folder does not. */
  async #computerOf(project: string, { computer, computers }: ToolContext): Promise<Computer> {
    if (project === ALL) return computer
    const owning = async (other: Computer) => {
      const tabs = await this.tabs()
        .list(other)
        .catch(() => [])
      return tabs.some(({ tabId }) => tabId === project.trim()) ? [other] : []
    }
    const others = computers.filter(({ name, online }) => online && name !== computer.name)
    const [owner = computer] = (await Promise.all(others.map(owning))).flat()
    return owner
  }

  #checkLimits(caller: string, computer: string, project: string): void {
    if (this.store.countUnanswered(computer, project) >= MAX_QUEUED) {
      const problem = `This Coordinator already owes ${MAX_QUEUED} answers, so the message was not sent.`
      throw new GangwayError('RATE_LIMITED', problem, 'Ask again when it has caught up.')
    }
    const askedAt = this.store.timeOfNthLatest(caller, ASKS_A_MINUTE) ?? 0
    const waitMs = askedAt + MINUTE_MS - Date.now()
    // Over a minute means that the clock was set back, which must not lock the client out.
    if (waitMs <= 0 || waitMs > MINUTE_MS) return
    const problem = `A client may ask ${ASKS_A_MINUTE} times a minute, so the message was not sent.`
    throw new GangwayError('RATE_LIMITED', problem, `Ask again in ${Math.ceil(waitMs / 1000)} s.`)
  }
}

function switchedOff(): GangwayError {
  return new GangwayError(
    'NOT_CONFIGURED',
    'The Coordinator is off: it has no command.',
    'Ask the owner to set command and permissions under tools-coordinator.',
  )
}
