// `gangway-mcp/time-units`. It imports nothing, so programs on a computer can bundle it too.

export const MINUTE_MS = 60_000
export const HOUR_MS = 60 * MINUTE_MS
export const DAY_MS = 24 * HOUR_MS
