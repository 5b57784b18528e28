// What the page and the gateway say to each other. Both routes take and give JSON, by POST.

export const SIGN_IN_PATH = '/sign-in'

/** Takes a `Call` and gives an `Outcome`. */
export const CALL_PATH = '/board/call'

/**
 * Takes `{ watches: Watch[] }` and gives `{ changes: Change[] }`, as soon as any outcome differs from
 * the version that the page has. After `WATCH_HOLD_MS` it gives no changes.
 */
export const WATCH_PATH = '/board/watch'
export const WATCH_HOLD_MS = 10_000

export interface Call {
  tool: string
  input: object
}

export interface Failure {
  code: string
  problem: string
  fix: string
}

/** `image` is a `data:` URL. */
export type Outcome = { result: unknown; image?: string } | { error: Failure }

export interface Watch extends Call {
  tool: WatchedTool
  version?: string
}

export interface Change {
  /** Into the request's `watches`. */
  index: number
  version: string
  outcome: Outcome
}

/** The tools that can be watched, each with the time from one read to the next. */
export const WATCH_INTERVALS_MS = {
  describe_board: 600,
  // It answers from the gateway's memory.
  overview: 200,
  agent_transcript: 600,
  agent_replies: 600,
  read_pane: 600,
  get_job: 600,
  desktop_screenshot: 500,
  list_approvals: 600,
  list_tokens: 600,
  read_changes: 3000,
  status: 5000,
}

export type WatchedTool = keyof typeof WATCH_INTERVALS_MS

/** The page leaves out each part whose tool is not loaded. */
export const OPTIONAL_TOOLS = [
  'overview',
  'send_task',
  'cancel_task',
  'read_pane',
  'send_message',
  'answer_pane',
  'interrupt_pane',
  'start_agent',
  'set_up_agents',
  'read_changes',
  'request_file',
  'desktop_screenshot',
  'dismiss_need',
] as const

export type OptionalTool = (typeof OPTIONAL_TOOLS)[number]
