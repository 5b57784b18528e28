// One Claude Code process: its state from its status file, its calls from its logs, its answers through
// the hook, and its messages through its inbox.
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import {
  LogFollower,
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
import { notSent, post } from './inbox.js'
import { isSettled, SessionLog, type LoggedCall } from './log.js'
import { settingsOf } from './settings.js'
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
  #hookLeftAt = 0
  #followed: LogFollower<SessionLog> | undefined

  constructor(
    private readonly site: Site,
    readonly run: Run,
    public status: Status,
  ) {}

  async look(hooks: readonly WaitingHook[], isSetUp: boolean): Promise<Session> {
    const { sessionId: id, status, changedAt, folder, inbox } = this.status
    if (status !== 'waiting') this.#hook = undefined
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
    const earlier = new Set((await log?.read())?.calls.filter(isSettled))
    const decision = decisionFor(hook.input, replies)
    await exchange(hook.socket, JSON.stringify(decision)).catch(() => undefined)

    const hasMovedOn = () => this.status.changedAt !== hook.changedAt
    if (!log) return (await until(hasMovedOn, CONFIRM_MS)) ? 'answered' : 'unconfirmed'
    const logged = async () => {
      const since = (await log.read()).calls.filter((each) => !earlier.has(each))
      return callsOf(hook, since).find(isSettled)
    }
    const call = await until(logged, CONFIRM_MS)
    if (!call) return 'unconfirmed'
    // A refusal that stops the turn is logged just as one at the keyboard is.
    if (decision.interrupt && call.hasFailed && !call.wasStarted) return 'answered'
    const isOurs = await until(() => log.read().then(() => call.isByHook), DECISION_MS)
    return isOurs ? 'answered' : 'overtaken'
  }

  async message(text: string): Promise<Delivery> {
    const { status } = this
    if ((await this.#settings()).refusesMessages)
      throw notSent('crossSessionInbound in its settings refuses messages')
    if (!(await post(status, text, async () => (await this.#log())?.read()))) return 'unconfirmed'
    return STATES.get(status.status) === 'idle' ? 'submitted' : 'queued'
  }

  /** Its log tells of a change of mode only with the next prompt, so being allowed to bypass counts too. */
  async bypassesPermissions(): Promise<boolean> {
    const { mode } = (await (await this.#log())?.read()) ?? {}
    const { modes } = await this.#settings()
    return BYPASS.test([mode, ...modes, ...this.run.processes.flatMap(({ argv }) => argv)].join())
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
    const hook = this.#chooseHook(hooks, logged)
    if (hook) {
      const dialog = dialogOf(toolUseIn(hook.input), hook.input)
      return { ask: { id: `${id} ${basename(hook.socket)}`, ...dialog } }
    }

    const ofSubAgents = log ? await this.#pendingInSubAgents(log.path) : []
    const own = pending.filter(({ tool }) => !LAUNCHERS.includes(tool) || ofSubAgents.length === 0)
    const uses = [...own, ...ofSubAgents]
    const { mayRewrite } = await this.#settings()
    const calls = uses.flatMap((use) => {
      const call = callOf(use)
      return call ? { ...call, mayDiffer: mayRewrite(use.tool) || undefined } : []
    })
    const isOnItsWay = uses.length === 0 || (isSetUp && own.length > 0)
    // A hook also ends a moment before the status file shows that its dialog has closed.
    const restMs = Math.max(changedAt, this.#hookLeftAt) + RECORD_MS - Date.now()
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

  /** Of the hooks that wait side by side, the one already shown, or else that of the first call. */
  #chooseHook(
    hooks: readonly WaitingHook[],
    logged: readonly LoggedCall[],
  ): WaitingHook | undefined {
    const callsSince = (hook: WaitingHook) => {
      const recent = logged.filter(({ settledAt = Infinity }) => settledAt > hook.since)
      return callsOf(hook, recent)
    }
    // The hook of a call that was allowed at the keyboard lasts for as long as any dialog is open.
    const isOpen = (hook: WaitingHook) =>
      hook.changedAt === this.status.changedAt && !callsSince(hook).some(isSettled)
    const place = (hook: WaitingHook) => logged.findIndex((each) => each === callsSince(hook)[0])
    const open = hooks.filter(isOpen).sort((a, b) => place(a) - place(b))
    const hook = open.find(({ socket }) => socket === this.#hook?.socket) ?? open[0]
    if (this.#hook && !hook) this.#hookLeftAt = Date.now()
    this.#hook = hook
    return hook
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

  #settings() {
    return settingsOf(this.site.home, this.status.folder)
  }
}

/** The calls that a hook may be about. Another hook can change an input, which the log does not show. */
function callsOf(hook: WaitingHook, calls: readonly LoggedCall[]): LoggedCall[] {
  const use = toolUseIn(hook.input)
  const text = callOf(use)?.request.text
  const ofTool = calls.filter(({ tool }) => tool === use.tool)
  const alike = ofTool.filter((each) => callOf(each)?.request.text === text)
  return alike.length > 0 ? alike : ofTool
}

function saying(text: string): Pick<Ask, 'questions'> {
  return { questions: [{ text, options: [] }] }
}
