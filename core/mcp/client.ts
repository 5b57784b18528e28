import { randomBytes } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { CLIENT_INFO_META_KEY } from '@modelcontextprotocol/server'
import { printableName, type Principal } from '../auth/caller.js'
import { isRecord } from '../schema/json-schema.js'

export const SESSION_HEADER = 'mcp-session-id'
const SESSION_ID = /^[\w-]{16}\.([\w-]{0,400})$/

/** Codex drops `content`, and so every image, from a result that has `structuredContent`. */
const CODEX = 'codex-mcp-client'

/** The program that sent a request. Several may share one token. */
export interface Client {
  principal: Principal
  /** Tells it from the others, as far as that is possible. Its request ids are unique within this. */
  session: string
  /** False if `session` is all that clients of one protocol version have in common. */
  hasSession: boolean
  /** Set if the request is an `initialize`, whose reply gives the client this session id. */
  newSession?: string
  takesStructured: boolean
}

/**
 * A 2026 client gives its name with every request. A 2025 client gives it once, so it gets a session
 * id that holds the name, and sends that back. The gateway stores nothing, so a restart ends no session.
 */
export function identifyClient(
  principal: Principal,
  headers: IncomingHttpHeaders,
  body: unknown,
): Client {
  const { method, params } = isRecord(body) ? body : { method: undefined, params: undefined }
  const [session, inSession] = SESSION_ID.exec(String(headers[SESSION_HEADER])) ?? []
  const name =
    claimedName(params) ??
    (inSession ? printableName(Buffer.from(inSession, 'base64url').toString()) : principal.client)
  return {
    // The name that the owner approved when signing in is not the client's to change.
    principal: { ...principal, client: principal.signedIn ? principal.client : name, owner: false },
    session: session ?? String(headers['mcp-protocol-version']).slice(0, 20),
    hasSession: session !== undefined,
    newSession: method === 'initialize' ? sessionId(name ?? '') : undefined,
    takesStructured: name !== CODEX,
  }
}

function claimedName(params: unknown): string | undefined {
  if (!isRecord(params)) return undefined
  const info = (isRecord(params._meta) && params._meta[CLIENT_INFO_META_KEY]) || params.clientInfo
  return isRecord(info) && typeof info.name === 'string' ? printableName(info.name) : undefined
}

function sessionId(name: string): string {
  return `${randomBytes(12).toString('base64url')}.${Buffer.from(name).toString('base64url')}`
}
