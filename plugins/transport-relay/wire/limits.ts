// Every number of the protocol. docs/reference/relay-protocol.md states them.

/** The largest WebSocket message. Longer writes are split. */
export const MAX_MESSAGE_BYTES = 64 * 1024
export const MAX_CONTROL_FRAME_BYTES = 1024

/** For opening a WebSocket, registering, answering a call, and sending a request's headers. */
export const HANDSHAKE_MS = 10_000
export const CONTROL_PING_MS = 4000
export const STREAM_PING_MS = 10_000
export const MISSED_PINGS = 3
/** A caller waits this long for an absent gateway, which may be reconnecting as well. */
export const GRACE_MS = 1500

export const MAX_CONNECTIONS = 10_000
export const MAX_STREAMS_PER_GATEWAY = 4096
export const MAX_OPEN_PER_ADDRESS = 512
export const REQUESTS_PER_ADDRESS = { count: 500, windowMs: 10_000 }
/** Registrations, enrolments and downloads. */
export const COSTLY_REQUESTS_PER_ADDRESS = { count: 120, windowMs: 60_000 }

/** Compression would cost memory for each connection, and ciphertext does not shrink. */
export const SOCKET_OPTIONS = {
  maxPayload: MAX_MESSAGE_BYTES,
  perMessageDeflate: false,
}
