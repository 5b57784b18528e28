// Decides which dialog holds an agent up. Its channel and its screen may each show one: in either order,
// late, or not at all. Whichever is first opens the question, and the other is taken to mean the same one.
import type { AgentRequest, Ask, Call, Option } from '../../channels/contract.js'
import { excerpt } from '../../logs/cuts.js'
import { channelOf } from './channel.js'
import { digest } from './digest.js'
import { matchCall } from './match-call.js'
import type { AgentRecord, Asking, DialogReport } from './record.js'

/** For this long after a channel's dialog has closed, one on the screen may be only the last sight of it. */
export const ECHO_MS = 2500
/** How far apart a channel and a log or a screen may show one moment. */
const SLACK_MS = 2000
/** So much of a request is repeated in its question. */
const QUOTED_CHARS = 600

export interface OpenQuestion {
  /** Of its need. */
  key: string
  /** One answer spends it. */
  questionId: string
  since: string
  /** Where it was read, and so where it is answered. */
  by: Asking['by']
  asks: string
  options: Option[]
  multiple?: boolean
  /** `asks` is only part of it. */
  cut?: boolean
  request?: AgentRequest
  /** It asks to allow something of which part can be read nowhere. */
  isUnseen?: boolean
  unanswerable?: Ask['unanswerable']
}

export function followQuestion(record: AgentRecord, now: number): AgentRecord {
  const { asking: last } = record
  const hasClosed = last?.by === 'channel' && last.askId !== askOf(record)?.id
  const answeredAt = hasClosed ? now : record.answeredAt
  return { ...record, answeredAt, asking: nextAsking(record, answeredAt, now) }
}

export function openQuestion(record: AgentRecord, now: number): OpenQuestion | undefined {
  const { asking, terminal, pane, channel } = record
  if (!asking || isEcho(asking, now)) return undefined
  const { key, by, replies = [], answers = 0 } = asking
  const opened = { key, by, since: new Date(asking.since).toISOString() }
  const ask = askOf(record)
  if (by === 'screen') {
    const [dialog, questionId] = [terminal?.dialog, pane?.questionId]
    if (!dialog || !questionId) return undefined
    const calls = channel?.calls ?? (ask?.call ? [ask.call] : [])
    return { ...opened, ...onScreen(dialog, questionId, calls) }
  }
  const question = ask?.questions[replies.length]
  if (!ask || !question) return undefined
  const { request } = ask.call ?? {}
  const quoted = request && request.text.length > QUOTED_CHARS && excerptOf(request.text)
  return {
    ...opened,
    questionId: `q_${digest([key, ask.mark, replies.length, answers].join(), 12)}`,
    // A notice has room only for the start, where the model's own words must not push the request out.
    asks: question.text
      .split('\n')
      .toSpliced(1, 0, ...(request ? [quoted || request.text] : []))
      .join('\n'),
    options: question.options,
    multiple: question.multiple,
    cut: Boolean(quoted) || ask.isCut,
    request,
    isUnseen: ask.isCut ?? request?.cut,
    unanswerable: ask.unanswerable,
  }
}

/** A clock that has gone back must not hide a dialog for long. */
export function isEcho({ echoOf }: Asking, now: number): boolean {
  return echoOf !== undefined && Math.abs(now - echoOf) < ECHO_MS
}

/** While its channel is down, the last ask stands until the agent shows that it has gone on. */
function askOf(record: AgentRecord) {
  const [channel, { log, running }] = [channelOf(record), record]
  if (!channel) return undefined
  const hasGoneOn = running === false || Date.parse(log?.lastActiveAt ?? '') > channel.at + SLACK_MS
  return channel.isLost && hasGoneOn ? undefined : channel.ask
}

function nextAsking(
  record: AgentRecord,
  answeredAt: number | undefined,
  now: number,
): Asking | undefined {
  const { source, id, asking: last, terminal, pane } = record
  const ask = askOf(record)
  const appearance = terminal?.dialog && pane?.appearance
  const isSameAsk = ask !== undefined && last?.askId === ask.id
  const isAnswerable = ask !== undefined && !ask.unanswerable
  const needsChannel = !terminal || terminal.isHeadless === true

  if (last?.by === 'screen' && appearance && last.appearanceId === appearance.id) {
    if (!isAnswerable || !isEcho(last, now)) return { ...last, askId: last.askId ?? ask?.id }
  } else if (last?.by === 'channel' && isSameAsk) {
    if (isAnswerable || needsChannel)
      return last.mark === ask.mark ? last : { ...last, mark: ask.mark, replies: [] }
    if (appearance) return { ...last, by: 'screen', appearanceId: appearance.id }
    // Its pane may not have been looked at since the dialog opened.
    return terminal.at < (record.channel?.at ?? 0) + SLACK_MS ? last : undefined
  }

  // The later questions of a form that was begun on the screen are answered there too.
  const isBegun = last?.by === 'screen' && isSameAsk && !isEcho(last, now)
  if (ask && (needsChannel || (isAnswerable && !isBegun))) {
    const key = `agent/${source}/${id}/dialog/${digest(ask.id)}`
    return { by: 'channel', key, since: now, askId: ask.id, mark: ask.mark }
  }
  if (!appearance) return undefined
  const isJustAfter = answeredAt !== undefined && Math.abs(appearance.since - answeredAt) < ECHO_MS
  const wasCovered = last?.by === 'channel'
  return {
    by: 'screen',
    key: `pane:question:${appearance.id}`,
    since: appearance.since,
    appearanceId: appearance.id,
    askId: ask?.id,
    echoOf: isJustAfter || wasCovered ? answeredAt : undefined,
  }
}

function onScreen(dialog: DialogReport, questionId: string, calls: readonly Call[]) {
  const { asks, options, multiple, cut, asksPermission } = dialog
  const { call, hidesPart } = asksPermission ? matchCall(dialog, calls) : {}
  const { request, mayDiffer } = call ?? {}
  // A sub-agent's dialog may quote the call that started it, so only a command, an edit or a plan will do.
  const isInRecord = request !== undefined && request.kind !== 'other' && !request.cut && !mayDiffer
  return {
    ...{ asks, options, multiple, cut, request },
    isUnseen: (hidesPart && !isInRecord) || undefined,
    // Two dialogs that hide what they are about may look the same.
    questionId: hidesPart && request ? `q_${digest(questionId + request.text, 12)}` : questionId,
  }
}

function excerptOf(text: string): string {
  return excerpt(text.slice(0, 4 * QUOTED_CHARS), QUOTED_CHARS / 3)
}
