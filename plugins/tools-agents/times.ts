export const DAY_MS = 86_400_000
/** The logs of an agent that has been quiet for longer are not read. */
export const RECENT_MS = 7 * DAY_MS
