// The tools that type into a pane, or open or close one.
import { programOf } from 'gangway-mcp/agents'
import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { findQuestion, findTarget, TARGET_FIELDS } from '../target.js'
import { noSuchPane, UNSTOPPABLE, type Terminal, type Terminals } from '../terminals.js'
import { Answer, questionChanged } from '../typing/answer.js'
import { resolveChoice, type Choice } from '../typing/choice.js'
import { deliver } from '../typing/delivery.js'
import type { FirstPrompts } from '../typing/first-prompts.js'
import { interrupt } from '../typing/interrupt.js'
import { digestLines } from '../typing/news.js'
import type { Receipts } from '../typing/receipts.js'
import { compose, printable } from '../typing/text.js'
import { RECENT_ROWS } from '../watcher.js'
import { STATE_FIELDS, stateOf } from './fields.js'

const LAUNCH_MS = 100_000
const START_MS = 130_000

export interface Services {
  terminals: Terminals
  receipts: Receipts
  prompts: FirstPrompts
}

const Text = (maxLength: number, description?: string) =>
  Type.String({ minLength: 1, maxLength, ...(description && { description }) })
const Message = Text(100_000)
const Label = Text(1000)
const Detail = Type.Optional(Type.String())

export function sendMessage({ terminals, receipts, prompts }: Services) {
  return defineTool({
    name: 'send_message',
    title: 'Message an agent',
    description:
      'Sends a message, under your name, to the coding agent in a pane. A working agent queues it. ' +
      'It refuses a shell, a question dialog and a person’s draft, and runs no slash commands. ' +
      'Pass the returned after to wait_for_pane for the answer. If unconfirmed, read the pane before you resend.',
    effect: 'message',
    allComputers: true,
    input: Type.Object({ ...TARGET_FIELDS, message: Message }),
    output: Type.Object({
      computer: Type.String(),
      agentId: STATE_FIELDS.agentId,
      agent: STATE_FIELDS.agent,
      delivery: Type.Enum(['submitted', 'queued', 'unconfirmed']),
      after: Type.String(),
      detail: Detail,
    }),
    async run({ message, ...target }, context) {
      const terminal = await findTarget(terminals, target, context, { exact: true })
      const { receipt, outcome } = await terminals.exclusively(terminal, context.signal, () =>
        deliver(terminals, terminal, ({ multiline }) => {
          if (prompts.afterOf(terminal.paneId) === undefined)
            return compose(message, context.caller, multiline)
          const problem = 'Nothing was typed: the agent is about to get its first prompt.'
          throw new GangwayError('PANE_BLOCKED', problem, 'Send this again in a moment.')
        }),
      )
      const { id: agentId, name: agent } = terminal.agent(context) ?? {}
      return {
        agentId,
        agent,
        ...outcome,
        after: receipts.keep(receipt),
        computer: terminal.computer.name,
      }
    },
  })
}

export function answerPane({ terminals, receipts, prompts }: Services) {
  return defineTool({
    name: 'answer_pane',
    title: 'Answer a pane’s question',
    description:
      'Answers the dialog in a blocked pane, such as a permission prompt. Give only the answer that ' +
      'the user wants. The questionId names the pane, and is good for one answer. Returns the next question if there is ' +
      'one, and an after for wait_for_pane.',
    effect: 'control',
    allComputers: true,
    input: Type.Object({
      ...TARGET_FIELDS,
      questionId: Text(200),
      choice: Type.Optional(
        Type.Union([Label, Type.Array(Label, { maxItems: 20 })], {
          description: 'An option’s label or its unique start; a list, if multiple.',
        }),
      ),
      text: Type.Optional(Text(4000, 'A free answer, or a remark on the choice.')),
    }),
    output: Type.Object({
      computer: Type.String(),
      outcome: Type.Enum(['answered', 'unconfirmed']),
      detail: Detail,
      ...STATE_FIELDS,
      after: Type.String(),
    }),
    async run({ questionId, choice, text, ...target }, context) {
      const terminal = await ((target.agent ?? target.paneId)
        ? findTarget(terminals, target, context, { exact: true })
        : findQuestion(terminals, questionId.trim(), context))
      const { paneId, watcher } = terminal
      return terminals.exclusively(terminal, context.signal, async () => {
        const pane = await terminal.status()
        if (!pane) throw noSuchPane(paneId)
        const [{ dialog }, agent] = [pane, terminals.rules(pane.agent)]
        if (terminal.agent()?.questionId !== questionId.trim() || !dialog || !agent)
          throw questionChanged()
        const after = prompts.afterOf(paneId) ?? (await turnFromNow(terminal, receipts))

        const spend = ({ items }: Choice) => {
          const label = items.map((item) => item.label).join(', ')
          context.audit({ question: dialog.asks, label })
          watcher.spendQuestion(paneId)
        }
        const { unseen, ...answered } = await watcher.frozen(paneId, async () => {
          const answer = new Answer(terminal, { ...pane, dialog }, agent)
          const given = await answer
            .give((each) => resolveChoice(each, choice, text), spend)
            .catch(async (error: unknown) => {
              // Keys may have scrolled the dialog before the refusal, so the watcher must catch up.
              await lookAgain(terminal)
              throw error
            })
          const unseen = await lookAgain(terminal)
          if (given.outcome === 'answered' && !unseen) watcher.forget(paneId, 'appearance')
          return { ...given, unseen }
        })
        context.audit({ outcome: answered.outcome })
        return {
          ...answered,
          ...(unseen ?? stateNow(terminal, context)),
          after,
          computer: watcher.name,
        }
      })
    },
  })
}

export function interruptPane({ terminals }: Services) {
  return defineTool({
    name: 'interrupt_pane',
    title: 'Interrupt an agent',
    description:
      'Stops the turn of the coding agent in a pane, or dismisses its dialog. It types nothing into an idle one.',
    effect: 'control',
    allComputers: true,
    whilePaused: ({ close }) => !close,
    input: Type.Object({
      ...TARGET_FIELDS,
      close: Type.Boolean({
        default: false,
        description: 'Also end the agent and close its pane.',
      }),
    }),
    output: Type.Object({
      computer: Type.String(),
      interrupted: Type.Boolean(),
      detail: Detail,
      erased: Type.Optional(Type.String({ description: 'The prompt that came back as a draft.' })),
      ...STATE_FIELDS,
    }),
    async run({ close, ...target }, context) {
      const terminal = await findTarget(terminals, target, context, { exact: true })
      const { paneId, watcher, computer } = terminal
      return terminals.exclusively(terminal, context.signal, async () => {
        const before = await terminal.look({ thorough: true })
        if (!before) throw noSuchPane(paneId)
        const agent = terminals.rules(before.agent)
        if (!agent) {
          const problem = 'Nothing was done: no agent is in the foreground of this pane.'
          throw new GangwayError(
            'NO_AGENT',
            problem,
            'Call list_panes to find a pane with an agent.',
          )
        }
        const { unseen, ...outcome } = await watcher.frozen(paneId, async () => {
          // A turn may run in a daemon that outlives the pane, so it is stopped first where it can be.
          const mayStop = !close || (before.takesInput && agent.interruptKey !== undefined)
          const done = mayStop ? await interrupt(terminal, before, agent) : { interrupted: false }
          if (close) await watcher.program.call(computer, 'close', { paneId }, { acts: true })
          const unseen = await lookAgain(terminal)
          // A turn that was stopped has not finished.
          if (done.interrupted) watcher.forget(paneId, 'turn')
          const wasBusy = ['working', 'blocked'].includes(before.reading.state)
          return { ...(close ? { interrupted: wasBusy } : done), unseen }
        })
        return { ...outcome, ...(unseen ?? stateNow(terminal, context)), computer: computer.name }
      })
    },
  })
}

export function startAgent({ terminals, receipts, prompts }: Services) {
  return defineTool({
    name: 'start_agent',
    title: 'Start an agent',
    description:
      'Starts a coding agent in a new tab, and returns once it is working, idle or asking. If it ' +
      'asks first, prompt is held until that is answered. Pass after to wait_for_pane.',
    effect: 'control',
    input: Type.Object({
      program: Type.Enum(
        terminals.registry.kinds
          .filter(({ screen }) => screen)
          .map(programOf)
          .sort(),
      ),
      folder: Text(4096),
      prompt: Type.Optional(Message),
      worktree: Type.Optional(Text(200, 'A new branch. The agent gets a git worktree of it.')),
      title: Type.Optional(Text(100, 'Its name.')),
    }),
    output: Type.Object({
      paneId: Type.String(),
      tabId: Type.String(),
      folder: Type.String(),
      ...STATE_FIELDS,
      delivery: Type.Optional(Type.Enum(['submitted', 'queued', 'unconfirmed', 'held'])),
      detail: Detail,
      after: Type.String(),
    }),
    deadlineMs: () => START_MS,
    async run({ prompt, ...launch }, context) {
      const { computer, caller } = context
      const multiline = terminals.rules(launch.program)?.multiline ?? false
      const text = prompt && compose(printable(prompt, 'prompt'), caller, multiline)
      const watcher = terminals.watcher(computer.name)
      const options = { acts: true, timeoutMs: LAUNCH_MS, signal: UNSTOPPABLE }
      const { run, ...started } = await watcher.program.call(computer, 'launch', launch, options)
      const { paneId } = started
      const terminal = terminals.find(paneId, { computers: [computer] })
      const state = async () => (await lookAgain(terminal)) ?? stateNow(terminal, context)
      const first = await state()
      if (!text) {
        const after = receipts.keep({ paneId, stage: 'working', letters: '', linesBefore: '' })
        return { ...started, ...first, after }
      }
      const after = prompts.hold({ paneId, run: run ?? null, text, callerId: caller.id })
      const detail = 'The prompt is held, and will be sent as soon as the agent’s composer shows.'
      const outcome = (await prompts.send(terminal)) ?? { delivery: 'held' as const, detail }
      return { ...started, ...(await state()), ...outcome, after }
    },
  })
}

/**
 * Brings the watcher up to date after an action. A failure to do so must not read as a failure to act,
 * so it is returned, as the state to report.
 */
function lookAgain(terminal: Terminal) {
  const unknown = (error: unknown) => ({ state: 'unknown' as const, evidence: String(error) })
  return terminal.status().then(() => undefined, unknown)
}

function stateNow(terminal: Terminal, context: ToolContext) {
  return stateOf(terminal.watcher.panes?.get(terminal.paneId), terminal.agent(context))
}

/** An `after` whose wait ends when the agent next rests or asks, and whose pattern skips what it shows now. */
async function turnFromNow(terminal: Terminal, receipts: Receipts): Promise<string> {
  const { lines = [] } = (await terminal.look({ historyRows: RECENT_ROWS })) ?? {}
  const { paneId } = terminal
  return receipts.keep({ paneId, stage: 'working', letters: '', linesBefore: digestLines(lines) })
}
