import type { FastifyReply } from 'fastify'
import type { GangwayError } from '../protocol/errors.js'

/** Refuses a request before it reaches the protocol, in a form that MCP clients can show. */
export function refuse(
  reply: FastifyReply,
  status: number,
  error: GangwayError,
  code = -32_000,
): void {
  void reply
    .code(status)
    .send({ jsonrpc: '2.0', id: null, error: { code, message: error.toString() } })
}
