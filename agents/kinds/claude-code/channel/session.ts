// One Claude Code process: its state from its status file, its calls from its logs, its answers through
// the hook, and its messages through its inbox.
import { stat } from 'node:fs/promises'
import { GangwayError } from 'gangway-mcp/program'
import {
  LogFollower,
  textAt,
  until,
  type Action,
  type Answered,
  type Ask,
  type Delivery,
  type Reply,
  type Session,
  type Site,
} from '../../../channels/index.js'
import { filesIn } from '../../../processes/files.js'
import type { Run } from '../../../processes/runs.js'
import { callOf, decisionFor, dialogOf, toolUseIn } from './dialogs.js'
import { exchange, type WaitingHook } from './hooks.js'
import { SessionLog, type LoggedCall } from './log.js'
import { readSettings } from './set-up.js'
import type { Status } from './status.js'

/** A dialog's log records come a tenth of a second after it, and its hook as soon as Node has started. */
const RECORD_MS = 2000
const CONFIRM_MS = 5000
/** The record of a hook's decision may follow that of the call's start. */
const DECISION_MS = 400
const STATES = new Map<string, Session['state']>([
  ['busy', 'working'],
  ['waiting', 'working'],
  ['idle', 'idle'],
  ['shell', 'idle'],
])
const LAUNCHERS = ['Agent', 'Task']
const SUB_AGENT_LOGS = ['subagents/agent-*.jsonl', 'subagents/*/*/agent-*.jsonl']
const BYPASS = /dangerously-skip-permissions|bypassPermissions/

export class ClaudeSession {
  /** The hook of the dialog that was last reported. */
  #hook: WaitingHook | undefined
  #followed: LogFollower<SessionLog> | undefined

  constructor(
    private readonly site: Site,
    readonly run: Run,
    public status: Status,
  ) {}

  async look(hooks: readonly WaitingHook[], isSetUp: boolean): Promise<Session> {
    const { sessionId: id, status, changedAt, folder, inbox } = this.status
    this.#hook = undefined
    const waiting = status === 'waiting' ? await this.#lookAtDialog(hooks, isSetUp) : {}
    const may: Action[] = inbox ? ['message'] : []
    if (waiting.ask ? !waiting.ask.unanswerable : isSetUp) may.push('answer')
    const state = STATES.get(status)
    return { id, run: this.run, folder, state, changedAt, may, isPeer: true, ...waiting }
  }

  async answer(replies: readonly Reply[]): Promise<Answered> {
    const hook = this.#hook
    if (!hook) return 'overtaken'
    const log = await this.#log()
    const settled = new Set(
      (await log?.read())?.calls.filter((each) => each.settledAt !== undefined),
    )
    const decision = decisionFor(hook.input, replies)
    await exchange(hook.socket, JSON.stringify(decision)).catch(() => undefined)

    const hasMovedOn = () => this.status.changedAt !== hook.changedAt
    if (!log) return (await until(hasMovedOn, CONFIRM_MS)) ? 'answered' : 'unconfirmed'
    const logged = async () =>
      (await log.read()).calls.find(
        (each) => each.settledAt !== undefined && !settled.has(each) && isAbout(hook, each),
      )
    const call = await until(logged, CONFIRM_MS)
    if (!call) return 'unconfirmed'
    // A refusal that stops the turn is logged just as one at the keyboard is.
    if (decision.interrupt && call.hasFailed && !call.wasStarted) return 'answered'
    const isOurs = await until(() => log.read().then(() => call.isByHook), DECISION_MS)
    return isOurs ? 'answered' : 'overtaken'
  }

  /** The inbox says nothing back, and drops a message without a word, so only the log can confirm one. */
  async message(given: string): Promise<Delivery> {
    const { inbox = '', sessionId, status } = this.status
    if (textAt(this.#settings(), 'crossSessionInbound') === 'refuse') {
      const problem = 'Nothing was sent: crossSessionInbound in its settings refuses messages.'
      throw new GangwayError('NO_CHANNEL', problem, 'The owner can type in its own terminal.')
    }
    const enqueued = async () => (await (await this.#log())?.read())?.enqueued ?? []
    const earlier = await enqueued()
    // It also drops a text that is the same as the one before.
    const last = earlier.findLast(({ text }) => text.trimEnd() === given.trimEnd())
    const content = last?.text === given ? `${given}\n` : given
    const line = { type: 'user', session_id: sessionId, message: { role: 'user', content } }
    await exchange(inbox, `${JSON.stringify(line)}\n`).catch(refuseIfUnsent)
    const isNew = (each: { text: string }) => each.text === content && !earlier.includes(each)
    if (!(await until(async () => (await enqueued()).some(isNew), CONFIRM_MS))) return 'unconfirmed'
    return STATES.get(status) === 'idle' ? 'submitted' : 'queued'
  }

  /** Its log tells of a change of mode only with the next prompt, so being allowed to bypass counts too. */
  async bypassesPermissions(): Promise<boolean> {
    const { mode } = (await (await this.#log())?.read()) ?? {}
    const usual = textAt(this.#settings(), 'permissions', 'defaultMode')
    return BYPASS.test([mode, usual, ...this.run.processes.flatMap(({ argv }) => argv)].join())
  }

  async #lookAtDialog(
    hooks: readonly WaitingHook[],
    isSetUp: boolean,
  ): Promise<Pick<Session, 'ask' | 'calls'>> {
    const { changedAt, waitingFor } = this.status
    const id = `${this.run.id} ${changedAt}`
    const unanswerable = (ask: Omit<Ask, 'id'>): Ask => ({ id, unanswerable: 'keyboard', ...ask })
    if (waitingFor === 'dialog open') return { ask: unanswerable(saying('It shows a menu.')) }

    const log = await this.#log()
    if (log) this.site.watch(log.path)
    const { calls: logged = [], pending = [] } = (await log?.read()) ?? {}
    // The hook of a call that was allowed at the keyboard lasts for as long as any dialog is open.
    const isOver = (hook: WaitingHook) =>
      logged.some((each) => isAbout(hook, each) && (each.settledAt ?? 0) > hook.since)
    const place = (hook: WaitingHook) => pending.findIndex((each) => isAbout(hook, each))
    const [hook] = hooks
      .filter((each) => each.changedAt === changedAt && !isOver(each))
      .sort((a, b) => place(a) - place(b))
    this.#hook = hook
    if (hook) return { ask: { id, ...dialogOf(toolUseIn(hook.input), hook.input) } }

    const ofSubAgents = log ? await this.#pendingInSubAgents(log.path) : []
    const own = pending.filter(({ tool }) => !LAUNCHERS.includes(tool) || ofSubAgents.length === 0)
    const uses = [...own, ...ofSubAgents]
    const calls = uses.flatMap((each) => callOf(each) ?? [])
    const isOnItsWay = uses.length === 0 || (isSetUp && own.length > 0)
    const restMs = changedAt + RECORD_MS - Date.now()
    if (isOnItsWay && restMs > 0) {
      this.site.around.wake(Math.min(restMs, 100))
      return { calls }
    }
    const [only, another] = uses
    const doubt = another ? `It asks about one of ${uses.length} calls.` : 'It asks for something.'
    const shown = only && !another ? dialogOf(only) : saying(doubt)
    const why = isSetUp || own.length === 0 ? 'keyboard' : 'setup'
    return { calls, ask: unanswerable({ ...shown, unanswerable: why }) }
  }

  async #pendingInSubAgents(log: string): Promise<LoggedCall[]> {
    const { site } = this
    const { since } = await site.around.processes.placeOf(this.run)
    const folder = log.replace(/\.jsonl$/, '')
    const pending: LoggedCall[] = []
    const found = SUB_AGENT_LOGS.map((glob) => filesIn(folder, glob, site.around.machine))
    for (const path of (await Promise.all(found)).flat()) {
      const { mtimeMs = 0 } = (await stat(path).catch(() => undefined)) ?? {}
      if (mtimeMs < since) continue
      pending.push(...(await site.follow(path, () => new SessionLog()).read()).pending)
    }
    return pending
  }

  /** It has none until its first prompt. */
  async #log() {
    const name = `${this.status.sessionId}.jsonl`
    if (!this.#followed?.path.endsWith(name)) {
      const path = await this.site.find(`projects/*/${name}`)
      this.#followed = path ? new LogFollower(path, () => new SessionLog()) : undefined
    }
    return this.#followed
  }

  #settings(): unknown {
    try {
      return readSettings(this.site.home).settings
    } catch {
      return undefined
    }
  }
}

function isAbout(hook: WaitingHook, call: LoggedCall): boolean {
  const use = toolUseIn(hook.input)
  return use.tool === call.tool && callOf(use)?.request.text === callOf(call)?.request.text
}

function saying(text: string): Pick<Ask, 'questions'> {
  return { questions: [{ text, options: [] }] }
}

function refuseIfUnsent(error: NodeJS.ErrnoException): void {
  if (error.syscall !== 'connect') return
  const problem = `Nothing was sent: its inbox cannot be reached (${error.code ?? ''}).`
  throw new GangwayError('NO_CHANNEL', problem, 'The owner can type in its own terminal.')
}
