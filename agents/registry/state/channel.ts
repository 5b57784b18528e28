// Takes in what a kind's channel says of one agent.
import { isDeepStrictEqual } from 'node:util'
import type { ChannelReport, SessionReport } from '../../channels/contract.js'
import type { AgentRecord, ChannelView } from './record.js'

/** `session` is undefined if the report does not have it. Gives the same record if nothing has changed. */
export function seeSession(
  record: AgentRecord,
  session: SessionReport | undefined,
  { at, problem }: Pick<ChannelReport, 'at' | 'problem'>,
): AgentRecord {
  const last = record.channel
  const isSilent = problem !== undefined && !session?.state && !session?.ask
  if (isSilent && last?.state === 'ended') return record
  if (isSilent && last?.ask) {
    const ask = { ...last.ask, unanswerable: 'keyboard' as const }
    const { id, run, folder, isForeign, calls } = { ...last, ...session }
    const channel = { id, run, folder, isForeign, calls, ask, at: last.at, isLost: true }
    return isDeepStrictEqual(channel, last) ? record : { ...record, channel }
  }
  if (!session) {
    const hasEnded = problem === undefined && last?.state !== undefined
    return last
      ? { ...record, channel: undefined, running: hasEnded ? false : record.running }
      : record
  }
  if (isDeepStrictEqual({ ...session, at: last?.at }, last)) return record
  const running = session.state && !session.isForeign ? session.state !== 'ended' : record.running
  return { ...record, channel: { ...session, at }, running }
}

/** Its channel, if that is heeded. A stranger's agent counts only in a pane that is followed. */
export function channelOf({ channel, terminal }: AgentRecord): ChannelView | undefined {
  return channel?.isForeign && !terminal ? undefined : channel
}
