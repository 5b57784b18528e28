// This runs on the computer, at the start of every job, so it loads no schema library.

const MAX_NOTE_CHARS = 120
/** The argument that says most about a tool call. Commands and prompts are left out: they may be private. */
const TELLING_ARGUMENTS = ['description', 'target_file', 'file_path', 'target_directory', 'query']

/** What the events of a run have reported. */
export interface Findings {
  /** The text of the model's last round. */
  answer: string
  /** The file that the request's maker saved. */
  path?: string
  /** What a tool of Imagine last said in place of saving a file. */
  toolProblem?: string
  error?: string
  stopReason?: string
  usedTools?: boolean
  /** Tools on offer that the request did not allow. */
  strayTools?: string[]
}

type Fields = Partial<Record<string, unknown>>

/** Follows the CLI's `streaming-json` output. */
export class Stream {
  readonly findings: Findings = { answer: '' }
  readonly #toolOfCall = new Map<string, string>()
  #roundIsOver = false
  #lastType: unknown

  constructor(private readonly request: { tools?: string[]; maker?: string }) {}

  /** Takes one line, and returns a note if a person who is waiting would want one. */
  read(line: string): string | undefined {
    const event = parse(line)
    const isRepeat = event.type === this.#lastType
    this.#lastType = event.type
    switch (event.type) {
      case 'available_commands':
        this.#checkTools(event.tools)
        return undefined
      case 'thought':
        return isRepeat ? undefined : 'Thinking'
      case 'text':
        this.#addText(textOf(event.data))
        return isRepeat ? undefined : 'Writing'
      case 'usage':
        if (this.#roundIsOver) this.findings.answer = ''
        this.#roundIsOver = true
        return undefined
      case 'tool_call':
        return this.#startCall(event)
      case 'tool_call_update':
        return this.#updateCall(event)
      case 'error':
        this.findings.error = textOf(event.message)
        return undefined
      case 'end':
        this.findings.stopReason = textOf(event.stopReason)
        return undefined
      default:
        return undefined
    }
  }

  #checkTools(offered: unknown): void {
    const { tools } = this.request
    if (!tools || !Array.isArray(offered)) return
    // The tools of MCP servers, named `server__tool`, are listed in any case. A rule denies them.
    const stray = offered
      .map(textOf)
      .filter((tool) => !tools.includes(tool) && !tool.includes('__'))
    if (stray.length > 0) this.findings.strayTools = stray
  }

  #addText(delta: string): void {
    this.findings.answer = this.#roundIsOver ? delta : this.findings.answer + delta
    this.#roundIsOver = false
  }

  #startCall({ toolCallId, toolName, rawInput }: Fields): string {
    const tool = textOf(toolName)
    this.findings.usedTools = true
    this.#toolOfCall.set(textOf(toolCallId), tool)
    const input = fieldsOf(rawInput)
    const subject = TELLING_ARGUMENTS.map((name) => textOf(input[name])).find(Boolean)
    return oneLine(subject ? `Using ${tool}: ${subject}` : `Using ${tool}`)
  }

  #updateCall({ toolCallId, status, rawOutput, content }: Fields): string | undefined {
    const tool = this.#toolOfCall.get(textOf(toolCallId))
    if (tool === undefined || (status !== 'completed' && status !== 'failed')) return undefined
    this.#toolOfCall.delete(textOf(toolCallId))
    const output = fieldsOf(rawOutput)
    const path = status === 'completed' ? textOf(output.path) : ''
    const { maker } = this.request
    if (path && tool === maker) this.findings.path = path
    // On a free plan the call "completes", with an advertisement in place of a path.
    if (!path && maker) this.findings.toolProblem = textOf(output.message) || textIn(content)
    return status === 'failed' ? oneLine(`${tool} failed`) : undefined
  }
}

/** Such as `[2:05] Thinking`. */
export function progressLine(note: string, elapsedMs: number): string {
  const seconds = Math.floor(elapsedMs / 1000)
  return `[${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}] ${note}`
}

function parse(line: string): Fields {
  try {
    return fieldsOf(JSON.parse(line))
  } catch {
    return {}
  }
}

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? value : {}
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : ''
}

function textIn(blocks: unknown): string {
  if (!Array.isArray(blocks)) return ''
  return blocks.map((block) => textOf(fieldsOf(fieldsOf(block).content).text)).join(' ')
}

function oneLine(text: string): string {
  const characters = Array.from(text.slice(0, 4 * MAX_NOTE_CHARS).replace(/[\s\p{Cc}]+/gu, ' '))
  const kept = characters.slice(0, MAX_NOTE_CHARS).join('')
  return characters.length > MAX_NOTE_CHARS ? `${kept}…` : kept
}
