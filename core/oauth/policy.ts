import { isLoopback } from '../config/address.js'
import type { Config } from '../config/config.js'
import type { KnownClient } from './known-clients.js'
import { isWellFormed } from './redirects.js'
import { AuthSettings, GOOGLE_ISSUER } from './settings.js'

const ADDRESS = /^[^@*<>]+@[^@*<>]+$/

/** Who may sign in, who vouches for them, and where they may be sent afterwards. */
export interface Policy {
  issuer: string
  /** What to call the issuer on a page. */
  provider: string
  clientId: string
  clientSecret: string
  /** As `foldAddress` gives them. */
  allow: string[]
  redirectUris: string[]
  clients: KnownClient[]
}

/** Undefined if the config does not turn sign-in on. */
export function readPolicy({ document, publicUrl }: Config): Policy | undefined {
  const { google, redirectUris, clients } = document.read(['auth'], AuthSettings)
  if (!google) return undefined

  if (!isPrivateChannel(publicUrl)) {
    const text = 'must start with https:// for sign-in, unless it is loopback. Put TLS in front.'
    throw document.mistake(['publicUrl'], text)
  }
  const issuer = google.issuer.trim().replace(/\/$/, '')
  if (!isPrivateChannel(issuer)) {
    const text = `must be an https:// URL, such as ${GOOGLE_ISSUER}, unless it is loopback.`
    throw document.mistake(['auth', 'google', 'issuer'], text)
  }
  // One variable may hold the whole list.
  const allow = google.allow.flatMap((entry) => entry.match(/[^\s,]+/g) ?? []).map(foldAddress)
  const odd = allow.find((address) => !ADDRESS.test(address))
  if (odd !== undefined) {
    const text = `has "${odd}", which is not one address. List each in full, as you@example.com.`
    throw document.mistake(['auth', 'google', 'allow'], text)
  }
  const requireWellFormed = (uris: string[], ...path: (string | number)[]) => {
    const malformed = uris.findIndex((uri) => !isWellFormed(uri))
    const text = 'must be a whole URI with no #fragment, such as https://app.example.com/callback.'
    if (malformed >= 0) throw document.mistake(['auth', ...path, 'redirectUris', malformed], text)
    return uris
  }
  return {
    issuer,
    provider: issuer === GOOGLE_ISSUER ? 'Google' : new URL(issuer).host,
    clientId: google.clientId.trim(),
    clientSecret: google.clientSecret.trim(),
    allow: [...new Set(allow)],
    redirectUris: [
      ...requireWellFormed(redirectUris),
      ...clients.flatMap((client, index) =>
        requireWellFormed(client.redirectUris, 'clients', index),
      ),
    ],
    clients,
  }
}

/** Lowers ASCII only. Unicode's rules would turn the Kelvin sign into the k of someone's address. */
export function foldAddress(address: string): string {
  return address.replace(/[A-Z]/g, (letter) => letter.toLowerCase())
}

function isPrivateChannel(text: string): boolean {
  const url = URL.parse(text)
  return url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url.hostname))
}
