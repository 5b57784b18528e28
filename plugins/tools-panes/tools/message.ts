import type { KnownAgent } from 'gangway-mcp/agents'
import { defineTool, GangwayError, Type, type Static, type ToolContext } from 'gangway-mcp/plugin'
import { takenKey } from '../idempotency.js'
import { squeeze } from '../screen/text.js'
import { findSeat, TARGET_FIELDS, withoutPane } from '../target.js'
import { Terminal, type Seat } from '../terminals.js'
import { deliver } from '../typing/delivery.js'
import { blocked } from '../typing/refusal.js'
import { compose } from '../typing/text.js'
import { Detail, Duplicate, linesNow, Message, Text, type Services } from './acting.js'
import { STATE_FIELDS } from './fields.js'

const CUT_SHORT =
  'The gateway lost touch while it was being sent. Read the agent before you send it anew.'
const NOT_SEEN =
  'It was sent, but the agent was not seen to take it. Read the agent before you send it again.'
const AS_PEER = 'It reads this as a message from a peer, not from its user: that approves nothing.'

const Sent = Type.Object({
  computer: Type.String(),
  agentId: STATE_FIELDS.agentId,
  agent: STATE_FIELDS.agent,
  delivery: Type.Enum(['submitted', 'queued', 'unconfirmed']),
  via: Type.Enum(['pane', 'channel', 'inbox']),
  after: Type.String(),
  detail: Detail,
  erased: Type.Optional(Type.String({ description: 'The draft that it replaced.' })),
  duplicate: Duplicate,
})
type Sent = Static<typeof Sent>

interface Letter {
  message: string
  replaceDraft?: boolean
  verbatim?: boolean
  /** Called just before any of it goes. */
  onSending: (via: Sent['via']) => void
}

export function sendMessage(services: Services) {
  const { terminals, receipts, idempotency } = services
  return defineTool({
    name: 'send_message',
    title: 'Message an agent',
    description:
      'Sends a message, under your name, to a coding agent. A working agent queues it. ' +
      'It refuses a shell, an open dialog and a person’s draft. ' +
      'Pass the returned after to wait_for_pane for the answer. If unconfirmed, read the agent before you resend.',
    effect: 'message',
    allComputers: true,
    input: Type.Object({
      ...TARGET_FIELDS,
      message: Message,
      messageId: Type.Optional(Text(200, 'A repeat with this id sends nothing.')),
      replaceDraft: Type.Optional(Type.Boolean({ description: 'Needs control.' })),
      verbatim: Type.Optional(
        Type.Boolean({ description: 'Without your name, so a slash command runs. Needs control.' }),
      ),
    }),
    output: Sent,
    idempotent: ({ messageId }) => messageId !== undefined,
    async run({ agent, paneId, messageId, ...letter }, context) {
      const { caller, signal } = context
      if ((letter.replaceDraft === true || letter.verbatim) && caller.scope !== 'control') {
        const problem = 'Nothing was sent: replaceDraft and verbatim need the control scope.'
        throw new GangwayError('FORBIDDEN', problem, 'Leave them out.')
      }
      const key = { caller, field: 'messageId' as const, key: messageId, input: [letter.message] }
      const find = () => findSeat(terminals, { agent, paneId }, context, { exact: true })
      const sent = await idempotency.once<Sent>(key, async ({ commit }) => {
        const seat = await find()
        const after = receipts.newId()
        const about = () => {
          const { id: agentId, name } = seat.agent(context) ?? {}
          return { computer: seat.computer.name, agentId, agent: name, after }
        }
        const onSending = (via: Sent['via']) => {
          receipts.keep(
            { paneId: seat.address, stage: 'sent', letters: '', linesBefore: '' },
            after,
          )
          commit({ ...about(), via, delivery: 'unconfirmed', detail: CUT_SHORT })
        }
        const { receipt, outcome } = await terminals.exclusively(seat, signal, () =>
          send(services, seat, { ...letter, onSending }, context),
        )
        receipts.keep(receipt, after)
        return { ...about(), ...outcome }
      })
      // A repeat may name the agent in another way, or come when it has gone.
      const named = sent.duplicate && (await find().catch(() => undefined))?.agent(context)
      if (named && !terminals.registry.isKnownAs(named, sent.agentId ?? named.id))
        throw takenKey(key)
      return sent
    },
  })
}

/** It takes one route, and never a second, since the first may have delivered it. */
async function send(services: Services, seat: Seat, letter: Letter, context: ToolContext) {
  const { terminals, prompts } = services
  const { message, replaceDraft, verbatim } = letter
  const known = seat.agent(context)
  const hasChannel = known?.channel?.may?.includes('message')
  if (known?.question?.by === 'channel') throw blocked(known.name, known.question.asks)
  if (!(seat instanceof Terminal)) {
    if (!known || !hasChannel) throw withoutPane(known, 'message')
    if (verbatim && /^[/!]/.test(compose(message, undefined, true))) {
      const problem = `Nothing was sent: ${known.name} has no pane, and so would read this command as words.`
      throw new GangwayError('NO_CHANNEL', problem, 'The owner can type it in its own terminal.')
    }
    return sendByChannel(services, seat, known, letter, context)
  }

  const refuseIfStarting = () => {
    if (prompts.afterOf(seat.paneId) === undefined) return
    const problem = 'Nothing was typed: the agent is about to get its first prompt.'
    throw new GangwayError('PANE_BLOCKED', problem, 'Send this again in a moment.')
  }
  // Only what is typed can be a command, take a draft's place, or reach a peer's channel as its user's.
  const mustType = verbatim === true || replaceDraft === true || known?.channel?.isPeer === true
  if (known && hasChannel && !mustType && !known.question) {
    refuseIfStarting()
    return sendByChannel(services, seat, known, letter, context)
  }
  const write = ({ multiline }: { multiline: boolean }) => {
    refuseIfStarting()
    const text = compose(message, verbatim ? undefined : context.caller, multiline)
    letter.onSending('pane')
    return text
  }
  const { receipt, outcome } = await deliver(terminals, seat, write, { replaceDraft })
  return { receipt, outcome: { ...outcome, via: 'pane' as const } }
}

async function sendByChannel(
  { terminals }: Services,
  seat: Seat,
  known: KnownAgent,
  { message, verbatim, onSending }: Letter,
  { caller }: ToolContext,
) {
  const text = compose(message, verbatim ? undefined : caller, true).trimEnd()
  const via = known.channel?.isPeer ? ('inbox' as const) : ('channel' as const)
  const linesBefore = await linesNow(seat)
  onSending(via)
  const onlyIfItAsks = caller.scope !== 'control' && !(seat instanceof Terminal)
  const delivery = await terminals.registry.channels.message(known, text, { onlyIfItAsks })
  const remarks = [delivery === 'unconfirmed' && NOT_SEEN, via === 'inbox' && AS_PEER]
  const stage = ({ submitted: 'working', queued: 'queued', unconfirmed: 'sent' } as const)[delivery]
  return {
    receipt: { paneId: seat.address, stage, letters: squeeze(text), linesBefore },
    outcome: { delivery, via, detail: remarks.filter(Boolean).join(' ') || undefined },
  }
}
