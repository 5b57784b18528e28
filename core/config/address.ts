import { isIP } from 'node:net'
import { GangwayError } from '../protocol/errors.js'

export interface Address {
  host: string
  port: number
}

/** Reads `HOST:PORT`, `[IPV6]:PORT`, or a port alone, which means loopback. */
export function parseAddress(text: string): Address {
  const [, bracketed, plain, digits] = /^(?:(?:\[(.+)\]|([\w.-]+)):)?(\d{1,5})$/.exec(text) ?? []
  const port = Number(digits)
  if (digits === undefined || port > 65_535) {
    throw new GangwayError(
      'INVALID_CONFIG',
      `"${text}" is not an address.`,
      'Write HOST:PORT, such as 127.0.0.1:7420.',
    )
  }
  return { host: bracketed ?? plain ?? '127.0.0.1', port }
}

/** Whether a host name or address, bracketed or not, can only mean this machine. */
export function isLoopback(host: string): boolean {
  if (isIP(host) === 4) return host.startsWith('127.')
  return ['localhost', '::1', '[::1]'].includes(host.toLowerCase())
}

/** The URL at which this machine reaches a server that listens on `address`. */
export function localUrl({ host, port }: Address): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host
  return `http://${isIP(reachable) === 6 ? `[${reachable}]` : reachable}:${port}`
}
