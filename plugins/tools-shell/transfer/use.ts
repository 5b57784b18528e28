import type { FastifyReply, FastifyRequest } from 'fastify'
import type { Link } from './links.js'

/** One request to a link. */
export interface Use {
  link: Link
  request: FastifyRequest
  reply: FastifyReply
  /** What follows the secret in the URL. */
  name: string
  /** Aborts, with a `GangwayError`, when the transfer must stop. */
  signal: AbortSignal
  /** How much of the file has moved so far. */
  bytes: number
  /** No bytes move while the computer hashes the file, which has a deadline of its own. */
  isHashing?: boolean
}
