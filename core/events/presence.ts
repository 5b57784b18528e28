import type { Link } from '../computer/link.js'
import type { Store } from '../store/store.js'
import type { Events } from './events.js'

// Events are pruned, so they cannot tell that a computer has been online for weeks.
const MIGRATIONS = ['CREATE TABLE reported_online (computer TEXT PRIMARY KEY) STRICT']

/** A link that is back within this time was only replaced, and that is not news. */
const RECONNECT_MS = 5000
/** After the gateway starts, a keeper may take this long to dial in again. */
const FIRST_CONNECT_MS = 30_000

/** Makes an event whenever a computer comes or goes, until the returned function is called. */
export function reportPresence(link: Link, store: Store, events: Events): () => void {
  const computer = link.name
  const db = store.migrate('core/presence', MIGRATIONS)
  const emitIfChanged = db.transaction((state: 'online' | 'offline') => {
    const record =
      state === 'online'
        ? 'INSERT OR IGNORE INTO reported_online (computer) VALUES (?)'
        : 'DELETE FROM reported_online WHERE computer = ?'
    if (db.prepare(record).run(computer).changes === 0) return
    const summary = `${computer} is ${state}.`
    events.emit({ type: `computer.${state}`, computer, summary, audience: {} })
  })
  const report = () => {
    const state = link.current ? 'online' : 'offline'
    store.writer.eventually(() => emitIfChanged(state))
  }
  let timer = setTimeout(report, FIRST_CONNECT_MS)
  const reportSoon = () => {
    clearTimeout(timer)
    timer = setTimeout(report, RECONNECT_MS)
  }
  link.on('up', report).on('down', reportSoon)
  return () => {
    link.off('up', report).off('down', reportSoon)
    clearTimeout(timer)
  }
}
