import { BUILT_IN_CLIENTS } from './known-clients.js'

const MAX_URI_CHARS = 400
const LOOPBACK = /^(http:\/\/(?:localhost|127\.0\.0\.1|\[::1\]))(?::\d+)?(?=[/?]|$)/

/** Printable ASCII with no fragment or backslash, so that every parser reads it alike. */
export function isWellFormed(uri: string): boolean {
  return uri.length <= MAX_URI_CHARS && !/[^!-~]|[#\\]/.test(uri) && URL.canParse(uri)
}

export function isLoopbackRedirect(uri: string): boolean {
  return LOOPBACK.test(uri)
}

/** Whether a code may ever be sent there. `additions` are the owner's. */
export function isAllowed(uri: string, additions: readonly string[]): boolean {
  const listed = [...BUILT_IN_CLIENTS.flatMap((client) => client.redirectUris), ...additions]
  return isWellFormed(uri) && (isLoopbackRedirect(uri) || listed.includes(uri))
}

/** The match is exact, but for a loopback port, which a program picks anew each time (RFC 8252). */
export function isRegistered(uri: string, registered: readonly string[]): boolean {
  const portless = (each: string) => each.replace(LOOPBACK, '$1')
  return registered.some((each) => portless(each) === portless(uri))
}

/** Where a redirect leads, in the words that the owner should judge it by. */
export function destinationOf(uri: string): string {
  const { protocol, host } = new URL(uri)
  return /^https?:$/.test(protocol) ? host : `${protocol}//${host}`
}

/** An authorization response. It always names the issuer (RFC 9207). */
export function responseUrl(
  { redirectUri, state }: { redirectUri: string; state?: string },
  issuer: string,
  fields: Record<string, string>,
): string {
  const query = new URLSearchParams({ ...fields, ...(state && { state }), iss: issuer })
  return `${redirectUri}${redirectUri.includes('?') ? '&' : '?'}${query.toString()}`
}
