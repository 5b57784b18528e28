import { GangwayError } from 'gangway-mcp/plugin'
import { MINUTE_MS } from 'gangway-mcp/time-units'

const TURN_MS = 4000
const ENTRIES_KEPT = 200
const NO_MODEL = 'I am a sample with no model behind me, so this is all that I can say.'

interface Entry {
  role: 'user' | 'assistant'
  text: string
  time: string
}

export interface Script {
  id: string
  name: string
  source: string
  paneId: string
  folder: string
  /** The owner's words and the agent's, by turns. */
  talk: string[]
  /** Without one it is working. Each option comes with what the agent then says. */
  dialog?: { question: string; options: Record<string, string> }
}

/** A coding agent in a pane, played from a script. There is no program and no tmux behind it. */
export class SampleTerminal {
  entries: Entry[]
  state: 'working' | 'blocked' | 'idle'
  since = new Date(Date.now() - MINUTE_MS).toISOString()
  #turn: NodeJS.Timeout | undefined

  constructor(
    readonly script: Script,
    private readonly onChange: () => void,
  ) {
    this.state = script.dialog ? 'blocked' : 'working'
    this.entries = script.talk.map((text, index, { length }) => ({
      role: index % 2 === 0 ? 'user' : 'assistant',
      text,
      time: new Date(Date.now() - (length - index) * 2 * MINUTE_MS).toISOString(),
    }))
  }

  get question() {
    const { dialog, id } = this.script
    if (this.state !== 'blocked' || !dialog) return undefined
    const options = Object.keys(dialog.options).map((label) => ({ label }))
    return { question: dialog.question, questionId: `${id}-question`, options }
  }

  screen(): string {
    const talk = this.entries.map(({ role, text }) => `${role === 'user' ? '>' : '●'} ${text}\n`)
    const options = this.question?.options.map(({ label }, index) => `  ${index + 1}. ${label}`)
    const end = { blocked: this.question?.question, working: '✻ Working…', idle: '❯' }[this.state]
    return [...talk, '─'.repeat(60), end, ...(options ?? [])].join('\n')
  }

  answer(choice: string): void {
    const options = new Map(Object.entries(this.script.dialog?.options ?? {}))
    const reply = options.get(choice)
    if (reply === undefined) {
      const fix = `Choose one of: ${[...options.keys()].join('; ')}.`
      throw new GangwayError('INVALID_ARGUMENTS', 'No option has that label.', fix)
    }
    this.#work(reply)
  }

  message(text: string): void {
    if (this.state === 'blocked')
      throw new GangwayError('FAILED', 'The agent is asking a question.', 'Answer that first.')
    this.#say('user', text)
    this.#work(NO_MODEL)
  }

  interrupt(): boolean {
    if (this.state !== 'working') return false
    this.#become('idle')
    return true
  }

  #work(reply: string): void {
    this.#become('working')
    this.#turn = setTimeout(() => {
      this.#say('assistant', reply)
      this.#become('idle')
    }, TURN_MS).unref()
  }

  #say(role: Entry['role'], text: string): void {
    const entry = { role, text, time: new Date().toISOString() }
    this.entries = [...this.entries.slice(1 - ENTRIES_KEPT), entry]
  }

  #become(state: SampleTerminal['state']): void {
    clearTimeout(this.#turn)
    this.state = state
    this.since = new Date().toISOString()
    this.onChange()
  }
}
