import { UNANSWERABLE, type KnownAgent, type OpenQuestion, type Option } from 'gangway-mcp/agents'
import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { findQuestion, findSeat, TARGET_FIELDS } from '../target.js'
import { noSuchPane, Terminal, type Seat } from '../terminals.js'
import { Answer, questionChanged, type Answered } from '../typing/answer.js'
import {
  chooseInChannel,
  chooseOnScreen,
  refuseIfUnseen,
  type Choice,
  type Given,
} from '../typing/choice.js'
import { Detail, linesNow, lookAgain, stateNow, Text, type Services } from './acting.js'
import { STATE_FIELDS } from './fields.js'

const Label = Text(1000)
const HELD = 'The agent is given it with the answer to its last question.'
const NOT_SEEN =
  'It was sent once, but the agent was not seen to take it. Look again before you answer again.'

interface Input extends Given {
  questionId: string
  acceptCut?: boolean
}

export function answerPane(services: Services) {
  const { terminals } = services
  return defineTool({
    name: 'answer_pane',
    title: 'Answer an agent’s question',
    description:
      'Answers a blocked agent’s dialog, such as a permission prompt. Give only the answer that ' +
      'the user wants. The questionId names the agent, and is good for one answer. Returns the next question if there is ' +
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
      acceptCut: Type.Optional(Type.Boolean({ description: 'Allow it though part is unseen.' })),
    }),
    output: Type.Object({
      computer: Type.String(),
      outcome: Type.Enum(['answered', 'unconfirmed']),
      detail: Detail,
      ...STATE_FIELDS,
      after: Type.String(),
    }),
    async run({ agent, paneId, ...given }, context) {
      const input = { ...given, questionId: given.questionId.trim() }
      const seat = await ((agent ?? paneId)
        ? findSeat(terminals, { agent, paneId }, context, { exact: true })
        : findQuestion(terminals, input.questionId, context))
      const answered = await terminals.exclusively(seat, context.signal, () => {
        const known = seat.agent(context)
        if (known?.question?.by === 'channel')
          return byChannel(services, seat, { ...known, question: known.question }, input, context)
        if (seat instanceof Terminal) return onScreen(services, seat, input, context)
        throw questionChanged()
      })
      context.audit({ outcome: answered.outcome })
      return { ...answered, computer: seat.computer.name }
    },
  })
}

async function byChannel(
  services: Services,
  seat: Seat,
  known: KnownAgent & { question: OpenQuestion },
  input: Input,
  context: ToolContext,
) {
  const { question } = known
  if (question.unanswerable) {
    const problem = `No answer was given: ${known.name} has no pane, and its channel cannot answer this.`
    throw new GangwayError('NO_CHANNEL', problem, UNANSWERABLE[question.unanswerable])
  }
  if (question.questionId !== input.questionId) throw questionChanged()
  const choice = chooseInChannel(question, input)
  check(question, choice, input, context)
  const after = await turnFromNow(services, seat)
  // The owner may have answered at the keyboard meanwhile, and the next dialog is not this one.
  if (seat.agent(context)?.question?.questionId !== input.questionId) throw questionChanged()
  const labels = choice.items.filter(({ takesText }) => !takesText).map(({ label }) => label)
  const reply = { labels, text: choice.text?.words }
  const outcome = await services.terminals.registry.channels.answer(known, reply)
  if (outcome === 'overtaken') throw questionChanged()
  const answered: Answered =
    outcome === 'held'
      ? { outcome: 'answered', detail: HELD }
      : { outcome, detail: outcome === 'unconfirmed' ? NOT_SEEN : undefined }
  return { ...answered, ...stateNow(seat, context), after }
}

async function onScreen(
  services: Services,
  terminal: Terminal,
  input: Input,
  context: ToolContext,
) {
  const { paneId, watcher } = terminal
  const pane = await terminal.status()
  if (!pane) throw noSuchPane(paneId)
  const [{ dialog }, agent] = [pane, services.terminals.rules(pane.agent)]
  const { question } = terminal.agent() ?? {}
  if (question?.questionId !== input.questionId || !dialog || !agent) throw questionChanged()
  const after = await turnFromNow(services, terminal)

  const spend = (choice: Choice) => {
    check(question, choice, input, context)
    watcher.spendQuestion(paneId)
  }
  const { failure, ...answered } = await watcher.frozen(paneId, async () => {
    const answer = new Answer(terminal, { ...pane, dialog }, agent)
    const given = await answer
      .give((each) => chooseOnScreen(each, input), spend)
      .catch(async (error: unknown) => {
        // Keys may have scrolled the dialog before the refusal, so the watcher must catch up.
        await lookAgain(terminal)
        throw error
      })
    const failure = await lookAgain(terminal)
    if (given.outcome === 'answered' && !failure) watcher.forget(paneId, 'appearance')
    return { ...given, failure }
  })
  return { ...answered, ...(failure ?? stateNow(terminal, context)), after }
}

/** The last step before an answer is given. */
function check(
  question: OpenQuestion,
  choice: Choice<Option>,
  { acceptCut }: Input,
  context: ToolContext,
) {
  if (!acceptCut) refuseIfUnseen(question, choice)
  const label = choice.items.map((item) => item.label).join(', ')
  context.audit({ question: question.asks, request: question.request?.text, label })
}

/** An `after` whose wait ends when the agent next rests or asks, and whose pattern skips what it shows now. */
async function turnFromNow({ prompts, receipts }: Services, seat: Seat): Promise<string> {
  const { address: paneId } = seat
  return (
    prompts.afterOf(paneId) ??
    receipts.keep({ paneId, stage: 'working', letters: '', linesBefore: await linesNow(seat) })
  )
}
