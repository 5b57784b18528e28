import { wantedBy, type LogQuery } from '../read-log.js'
import { cutPage, type Entry, type Logs } from '../source.js'
import { decodeSteps } from './decode.js'
import { Descriptions } from './descriptions.js'
import type { Session, SessionFormat } from './format.js'
import { History } from './history.js'
import { readRecent } from './recent.js'
import { toEntries, toEvents } from './steps.js'

/** How much of one record a search sees, where it has to be made on the gateway. */
const SEARCHED_CHARS = 200_000

type Readers = Pick<Logs<Session>, 'describe' | 'activity' | 'transcript' | 'recent'>

/** All that is read from sessions' logs, once the sessions have been found. */
export function sessionReaders(format: SessionFormat): Readers {
  const history = new History(format)
  const descriptions = new Descriptions(format, history)
  return {
    describe: (computer, sessions) => descriptions.of(computer, sessions),
    recent: (computer, session) => readRecent(computer, session, format, history),

    activity: (computer, session, query) =>
      history.read(computer, session, {
        ...query,
        maxTextChars: 1000,
        decode: (records) => toEvents(decodeSteps(format, records)),
      }),

    async transcript(computer, session, query) {
      const needle = query.query?.toLowerCase()
      const isWanted = wantedBy(query)
      const search: Partial<LogQuery<Entry>> =
        format.isStreamed && needle !== undefined
          ? {
              maxTextChars: SEARCHED_CHARS,
              keep: (entry) => isWanted(entry) && entry.text.toLowerCase().includes(needle),
            }
          : { contains: query.query, keep: isWanted }
      const page = await history.read<Entry>(computer, session, {
        ...query,
        ...search,
        decode: (records) => toEntries(decodeSteps(format, records)),
      })
      return cutPage(page, query.maxTextChars)
    },
  }
}
