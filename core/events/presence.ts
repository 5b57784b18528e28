import type { FastifyBaseLogger } from 'fastify'
import type { Link } from '../computer/link.js'
import type { Events } from './events.js'

/** A link that is back within this time was only replaced, and that is not news. */
const RECONNECT_MS = 5000
/** After the gateway starts, a keeper may take this long to dial in again. */
const FIRST_CONNECT_MS = 30_000
const TYPES = ['computer.online', 'computer.offline']

/** Makes an event whenever a computer comes or goes, until the returned function is called. */
export function reportPresence(link: Link, events: Events, log: FastifyBaseLogger): () => void {
  const computer = link.name
  const report = () => {
    const state = link.current ? 'online' : 'offline'
    const type = `computer.${state}`
    try {
      // One that has never been seen has not gone away.
      if ((events.lastOf(TYPES, computer) ?? 'computer.offline') === type) return
      events.emit({ type, computer, summary: `${computer} is ${state}.`, audience: {} })
    } catch (error) {
      log.error({ err: error, computer }, 'an event could not be stored')
    }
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
