import type { FastifyReply, FastifyRequest } from 'fastify'
import { isLoopback } from '../config/address.js'
import type { Config } from '../config/config.js'
import { GangwayError } from '../protocol/errors.js'

/** Refuses a name that is not ours, which is how a web page reaches loopback by DNS rebinding. */
export function judgeHost(config: Config, host: string | undefined): GangwayError | undefined {
  const name = URL.parse(`http://${host ?? ''}`)?.hostname ?? ''
  const ours = [
    new URL(config.publicUrl).hostname,
    config.listen.host,
    ...config.settings.allowedHosts,
  ]
  if (isLoopback(name) || ours.some((each) => each.toLowerCase() === name)) return undefined
  const fix = 'Use the gateway’s publicUrl, or add this name to allowedHosts.'
  return new GangwayError('FORBIDDEN', 'The gateway does not answer to this host name.', fix)
}

/** Refuses a call from another site's page. Programs send no Origin, and pass. */
export function judgeOrigin(
  config: Config,
  { origin, host }: { origin?: string; host?: string },
): GangwayError | undefined {
  if (origin === undefined || URL.parse(origin)?.host === host) return undefined
  const allowed = [config.publicUrl, ...config.settings.allowedOrigins]
  if (allowed.some((each) => URL.parse(each)?.origin === origin)) return undefined
  const fix = 'If the page is yours, add its origin to allowedOrigins.'
  return new GangwayError('FORBIDDEN', 'Pages from this origin may not call the gateway.', fix)
}

/** Lets a page whose origin has passed read the reply. Returns whether this is only its preflight. */
export function admitPage({ method, headers }: FastifyRequest, { raw }: FastifyReply): boolean {
  if (headers.origin === undefined) return false
  // On the raw response, because a hijacked reply loses Fastify's headers.
  raw.setHeader('access-control-allow-origin', headers.origin)
  raw.setHeader('access-control-expose-headers', 'www-authenticate, retry-after')
  raw.setHeader('vary', 'origin')
  if (method !== 'OPTIONS') return false
  raw.setHeader('access-control-allow-headers', 'authorization, *')
  return true
}
