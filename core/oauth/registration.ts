import Type from 'typebox'
import { Compile } from 'typebox/compile'
import { printableName } from '../auth/caller.js'
import { OAuthError } from './error.js'
import { AUTH_METHODS } from './metadata.js'
import { isAllowed } from './redirects.js'

const MAX_REDIRECTS = 10
const MAX_NAME_CHARS = 80
/** All that draws nothing, including the blank Braille pattern. */
const BLANKS = /[\s\p{C}\p{Default_Ignorable_Code_Point}\u2800]+/gu

const Text = Type.Optional(Type.Union([Type.String(), Type.Null()]))

// Grant types and all else are ignored: RFC 7591 lets the answer say what was registered instead.
const metadata = Compile(
  Type.Object({
    client_name: Text,
    token_endpoint_auth_method: Text,
    redirect_uris: Type.Optional(Type.Unknown()),
  }),
)
const uris = Compile(Type.Array(Type.String(), { minItems: 1, maxItems: MAX_REDIRECTS }))

export interface Registration {
  name: string
  redirectUris: string[]
  authMethod: string
}

/** Judges the body of a request to `/register`. `additions` are the owner's redirect URIs. */
export function readRegistration(body: unknown, additions: readonly string[]): Registration {
  if (!metadata.Check(body))
    throw new OAuthError('invalid_client_metadata', 'Send client metadata as in RFC 7591.')
  const authMethod = body.token_endpoint_auth_method ?? 'client_secret_basic'
  if (!AUTH_METHODS.includes(authMethod)) {
    const problem = `token_endpoint_auth_method must be one of: ${AUTH_METHODS.join(', ')}.`
    throw new OAuthError('invalid_client_metadata', problem)
  }
  if (!uris.Check(body.redirect_uris))
    throw new OAuthError('invalid_redirect_uri', `List 1 to ${MAX_REDIRECTS} redirect_uris.`)
  // A client lists the addresses of all its editions, and needs only the one that it will use.
  const redirectUris = body.redirect_uris.filter((uri) => isAllowed(uri, additions))
  if (redirectUris.length === 0) {
    const problem = 'None of redirect_uris is allowed. The owner can add one to auth.redirectUris.'
    throw new OAuthError('invalid_redirect_uri', problem)
  }
  return { name: displayName(body.client_name ?? ''), redirectUris, authMethod }
}

function displayName(given: string): string {
  const name = given.replace(BLANKS, ' ').trim()
  if (name.length <= MAX_NAME_CHARS) return name || 'an unnamed app'
  const start = name.slice(0, MAX_NAME_CHARS).replace(/ \S*$/, '')
  return `${printableName(start.slice(0, MAX_NAME_CHARS - 1))}…`
}
