import { isIP } from 'node:net'
import { GangwayError } from '../../protocol/errors.js'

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

/** Any other name is refused, because that is how a web page reaches loopback by DNS rebinding. */
export function answersTo(
  config: { publicUrl: string; listen: Address; settings: { allowedHosts: string[] } },
  host: string | undefined,
): boolean {
  const name = URL.parse(`http://${host ?? ''}`)?.hostname ?? ''
  const { publicUrl, listen, settings } = config
  const ours = [new URL(publicUrl).hostname, listen.host, ...settings.allowedHosts]
  return isLoopback(name) || ours.some((each) => each.toLowerCase() === name)
}

/** The URL at which this machine reaches a server that listens on `address`. */
export function localUrl({ host, port }: Address): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host
  return `http://${isIP(reachable) === 6 ? `[${reachable}]` : reachable}:${port}`
}
