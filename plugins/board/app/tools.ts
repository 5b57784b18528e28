// The tools that the page calls, with the fields that it reads. docs/reference/tools.md has the rest.

export interface Option {
  label: string
  detail?: string
  takesText?: boolean
}

export interface Need {
  id: string
  kind: string
  computer: string
  summary: string
  since: string
  url?: string
  agent?: string
  agentId?: string
  paneId?: string
  taskId?: string
  job?: string
  approvalId?: string
  question?: string
  questionId?: string
  options?: Option[]
  multiple?: boolean
  cut?: boolean
  guessed?: boolean
}

export interface Agent {
  id: string
  name: string
  source: string
  /** For a pane whose session is not known. */
  program?: string
  computer: string
  state: string
  lastActiveAt?: string | null
  lastMessage?: string | null
  lastAction?: string | null
  paneId?: string
  folder?: string
}

export interface Job {
  job: string
  computer: string
  label: string
  startedAt: string
}

export interface Computer {
  name: string
  online: boolean
  lastSeenAt?: string | null
  note?: string
}

export interface Overview {
  needs: Need[]
  agents: Agent[]
  quiet: number
  jobs: Job[]
  computers: Computer[]
  paused?: boolean
  may?: string[]
  leftOut?: { needs: number; jobs: number }
}

export interface Check {
  name: string
  ok: boolean
  detail: string
  fix?: string
  optional?: boolean
}

export interface Entry {
  time?: string
  role: string
  text: string
}

export interface Task {
  taskId: string
  status: string
  sentAt: string | null
  task?: string
  reply?: string
  repliedAt?: string
  note?: string
}

export interface Approval {
  id: string
  tool: string
  computer: string | null
  account: string
  arguments: Record<string, unknown>
  reason?: string
  expiresAt: string
}

export interface Token {
  id: string
  kind: string
  name: string
  scope: string
  client: string | null
  createdAt: string
  lastUsedAt: string | null
  expiresAt: string | null
  plugins: string[] | null
  computers: string[] | null
}

export interface AuditEntry {
  time: string
  account: string | null
  client: string | null
  tool: string | null
  computer: string | null
  arguments: unknown
  details?: unknown
  durationMs: number | null
  outcome: string
}

export interface ChangedFile {
  path: string
  change: string
  diff?: string
  note?: string
}

export interface Desktop {
  width: number
  height: number
  busy: boolean
  activeWindow?: string
}

export interface Results {
  describe_board: {
    tools: string[]
    paused: boolean
    restored: boolean
    session: string
    pushKey: string
    subscribed: boolean
  }
  subscribe_push: object
  unsubscribe_push: object
  read_changes: { branch?: string; files: ChangedFile[]; total: number }

  overview: Overview
  dismiss_need: object
  list_agents: { agents: Agent[]; total: number; nextCursor?: string }
  agent_transcript: { entries: Entry[]; path?: string; note?: string; nextCursor?: string }
  agent_replies: { tasks: Task[]; nextCursor?: string }
  agent_mail_setup: { agents: { instruction: string }[] }
  send_task: { status: string; note?: string }
  cancel_task: { status: string; mayHaveStarted: boolean }

  read_pane: Pick<Need, 'question' | 'questionId' | 'options' | 'multiple'> & {
    text: string
    questionCut?: boolean
  }
  send_message: { delivery: 'submitted' | 'queued' | 'unconfirmed'; detail?: string }
  answer_pane: { outcome: 'answered' | 'unconfirmed' }
  interrupt_pane: { interrupted: boolean; state: string }
  start_agent: { paneId: string; note?: string }

  desktop_screenshot: Desktop
  desktop_click: object
  desktop_type: object
  desktop_key: object

  request_file: { url: string }
  get_job: {
    state: string
    elapsedMs: number
    progress: string
    error?: string
    result?: { exitCode?: number | null; stdout?: string; stderr?: string }
  }
  cancel_job: { state: string }
  status: {
    checks: Check[]
    computers: (Computer & { transport: string; checks: Check[] })[]
  }

  list_approvals: { approvals: Approval[] }
  approve: object
  deny: object
  pause: { note: string }
  resume: object
  list_tokens: { tokens: Token[] }
  revoke_token: {
    failed?: string[]
    running?: { label: string; computer: string }[]
    jobs?: { pending: string[] }
  }
  read_audit: { entries: AuditEntry[]; omitted?: number }
}

export type ToolName = keyof Results
