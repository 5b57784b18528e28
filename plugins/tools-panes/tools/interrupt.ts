import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { findSeat, TARGET_FIELDS, withoutPane } from '../target.js'
import { noSuchPane, Terminal, type Seat, type Terminals } from '../terminals.js'
import { interrupt, type Interruption } from '../typing/interrupt.js'
import { Detail, lookAgain, stateNow, type Services } from './acting.js'
import { STATE_FIELDS } from './fields.js'

/** Its screen follows its channel within this long. */
const REDRAW_MS = 2000

export function interruptPane({ terminals }: Services) {
  return defineTool({
    name: 'interrupt_pane',
    title: 'Interrupt an agent',
    description:
      'Stops the turn of a coding agent, or dismisses its dialog. It does nothing to an idle one.',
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
      const seat = await findSeat(terminals, target, context, { exact: true })
      const outcome = await terminals.exclusively(seat, context.signal, async () => {
        if (seat instanceof Terminal) return inPane(terminals, seat, close, context)
        if (close) throw withoutPane(seat.agent(context))
        const done = await byChannel(terminals, seat, context)
        if (!done) throw withoutPane(seat.agent(context), 'interrupt')
        return { ...done, ...stateNow(seat, context) }
      })
      return { ...outcome, computer: seat.computer.name }
    },
  })
}

/** Undefined if its channel cannot do it. Nothing has then been tried. */
async function byChannel(
  { registry }: Terminals,
  seat: Seat,
  context: ToolContext,
): Promise<Interruption | undefined> {
  const known = seat.agent(context)
  if (!known?.channel?.may?.includes('interrupt')) return undefined
  if (await registry.channels.interrupt(known)) return { interrupted: true }
  const isBusy = ['working', 'blocked'].includes(seat.agent(context)?.state ?? '')
  return {
    interrupted: false,
    detail: isBusy ? 'It was not seen to stop.' : 'It had no turn to stop.',
  }
}

async function inPane(
  terminals: Terminals,
  terminal: Terminal,
  close: boolean,
  context: ToolContext,
) {
  const { paneId, watcher, computer } = terminal
  const before = await terminal.look({ thorough: true })
  if (!before) throw noSuchPane(paneId)
  const agent = terminals.rules(before.agent)
  if (!agent) {
    const problem = 'Nothing was done: no agent is in the foreground of this pane.'
    throw new GangwayError('NO_AGENT', problem, 'Call list_panes to find a pane with an agent.')
  }
  const stop = async (): Promise<Interruption> => {
    // A menu that only its screen shows is no turn.
    const isOnScreen = terminal.agent()?.question?.by === 'screen'
    const done = isOnScreen ? undefined : await byChannel(terminals, terminal, context)
    if (done?.interrupted)
      await terminal.until(before.run, ({ reading }) => reading.state === 'idle', REDRAW_MS)
    // A turn may run in a daemon that outlives the pane, so it is stopped first where it can be.
    const mayType = !close || (before.takesInput && agent.interruptKey !== undefined)
    return done ?? (mayType ? interrupt(terminal, before, agent) : { interrupted: false })
  }
  const { failure, ...outcome } = await watcher.frozen(paneId, async () => {
    const done = await stop()
    if (close) await watcher.program.call(computer, 'close', { paneId }, { acts: true })
    const failure = await lookAgain(terminal)
    // A turn that was stopped has not finished.
    if (done.interrupted) watcher.forget(paneId, 'turn')
    const wasBusy = done.interrupted || ['working', 'blocked'].includes(before.reading.state)
    return { ...(close ? { interrupted: wasBusy } : done), failure }
  })
  return { ...outcome, ...(failure ?? stateNow(terminal, context)) }
}
