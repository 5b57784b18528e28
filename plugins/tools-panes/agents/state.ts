import { cutText, Type, type Static } from 'gangway-mcp/plugin'
import type { Row } from '../tmux/screen.js'
import { BORDER, findComposer, type Composer } from './composer.js'
import type { RunningAgent } from './foreground.js'
import type { Sign } from './rules.js'

const BOTTOM_LINES = 12
const QUESTION_LINES = 20
const QUESTION_CHARS = 2000
const EVIDENCE_CHARS = 120

export const State = Type.Enum(['working', 'blocked', 'idle', 'unknown', 'none'])
export type State = Static<typeof State>

export interface Screen {
  title: string
  rows: readonly Row[]
  cursorRow: number | undefined
}

export interface Verdict {
  state: State
  evidence: string
  /** What a blocked agent is asking. */
  question?: string
}

/** What one look at a screen shows. */
export interface Reading {
  verdict: Verdict
  composer?: Composer
  /** All that the agent itself shows. It stays the same while a person types. */
  picture: string
}

export function readScreen(
  { title, rows, cursorRow }: Screen,
  running: Omit<RunningAgent, 'pid'> | undefined,
): Reading {
  if (!running) {
    return { verdict: { state: 'none', evidence: 'no agent is in the foreground' }, picture: '' }
  }
  const { agent, isHeadless } = running
  const composer = isHeadless ? undefined : findComposer(rows, cursorRow, agent)
  // What is being typed may quote a dialog or a spinner.
  const { start = 0, end = 0 } = composer ?? {}
  const texts = rows.map(({ text }) => text)
  const lines = texts.toSpliced(start, end - start).filter(Boolean)
  const picture = [title, ...lines].join('\n')
  const reading = (verdict: Verdict) => ({ verdict, composer, picture })
  if (isHeadless) return reading({ state: 'unknown', evidence: 'it runs without its interface' })

  // The prompt alone stays in view, for a rule may take it as the sign of being idle.
  const opening = composer && agent.prompt?.exec(rows[start]?.text ?? '')?.[0].trimEnd()
  const inView = texts.toSpliced(start, end - start, opening ?? '').filter(Boolean)
  const bottom = inView.slice(-BOTTOM_LINES).join('\n')
  for (const state of ['blocked', 'working', 'idle'] as const) {
    const evidence = agent[state].map((sign) => evidenceOf(sign, title, bottom)).find(Boolean)
    if (!evidence) continue
    return reading({ state, evidence, ...(state === 'blocked' && { question: questionIn(lines) }) })
  }
  return reading({
    state: 'unknown',
    evidence: `no rule for ${agent.name} fits its title or screen`,
  })
}

/** A screen that changes is working, whatever its spinner looks like. */
export function verdictSince(earlier: Reading | undefined, { verdict, picture }: Reading): Verdict {
  const hasChanged = earlier !== undefined && earlier.picture !== picture
  if (!hasChanged || !seemsAtRest(verdict)) return verdict
  return { state: 'working', evidence: 'the screen is changing' }
}

/** Whether only a second look can settle a verdict. */
export function seemsAtRest({ state }: Verdict): boolean {
  return state === 'idle' || state === 'unknown'
}

function evidenceOf(sign: Sign, title: string, bottom: string): string | undefined {
  if (sign.title && !sign.title.test(title)) return undefined
  if (!sign.screen) return `the title is "${cutText(title, EVIDENCE_CHARS)}"`
  const match = sign.screen.exec(bottom)
  if (!match) return undefined
  const [line = ''] = bottom.slice(bottom.lastIndexOf('\n', match.index) + 1).split('\n')
  return `the screen shows "${cutText(unframed(line), EVIDENCE_CHARS)}"`
}

/** The last lines of the screen, from the top of the dialog if it has a frame. */
function questionIn(lines: readonly string[]): string {
  const last = lines.slice(-QUESTION_LINES)
  const asks = last.findLastIndex((line) => line.includes('?') && !line.includes('? for'))
  const top = last.findLastIndex((line, index) => index < asks && BORDER.test(line))
  const words = last.slice(top + 1).filter((line) => /[\p{L}\p{N}]/u.test(line))
  return words.map(unframed).join('\n').slice(-QUESTION_CHARS)
}

function unframed(line: string): string {
  return line.replace(/[│┃\s]+/g, ' ').trim()
}
