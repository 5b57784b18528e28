// Decides an agent's state from the best evidence there is: a dialog, the agent's own status file,
// and then the words on its screen.
import { findComposer, type Composer } from './composer.js'
import { readDialog, TRANSCRIPT_ITEM, unframed, type Dialog } from './dialog.js'
import type { Row } from './rows.js'
import type { Agent, Sign } from './rules.js'
import { digest, shorten } from './text.js'

const BOTTOM_LINES = 12
const EVIDENCE_CHARS = 120
const FAILURE_CHARS = 300

export type State = 'working' | 'blocked' | 'idle' | 'unknown' | 'none'

export interface Screen {
  title: string
  rows: readonly Row[]
  width: number
  /** Undefined while the cursor is hidden. */
  cursorRow: number | undefined
}

/** What an agent says of itself in a file. */
export interface StatusFile {
  state: 'working' | 'blocked' | 'idle'
  waitingFor?: string
  changedAt?: number
  sessionId?: string
}

export interface Occupant {
  agent: Agent
  isHeadless: boolean
  statusFile?: StatusFile
}

/** What one look at a screen shows. */
export interface Reading {
  state: State
  evidence: string
  composer?: Composer
  /** Of a blocked agent. */
  dialog?: Dialog
  /** The API error or usage limit that an idle agent stopped on. */
  failure?: string
  /** A digest of all that the program itself shows. It stays the same while a person types. */
  picture: string
}

export function readScreen(screen: Screen, occupant: Occupant | undefined): Reading {
  const { title, rows, cursorRow } = screen
  const texts = rows.map(({ text }) => text)
  if (!occupant || occupant.isHeadless) {
    const picture = digest(texts.join('\n'))
    if (occupant) return { state: 'unknown', evidence: 'it runs without its interface', picture }
    return { state: 'none', evidence: 'no agent is in the foreground', picture }
  }
  const { agent, statusFile } = occupant
  const prompt = findComposer(rows, cursorRow, agent)
  const questionRow = prompt && asksBelow(prompt, screen, agent) ? prompt.end : undefined
  const composer = questionRow === undefined ? prompt : undefined
  // What is being typed may quote a dialog or a spinner.
  const { start = 0, end = 0 } = composer ?? {}
  const picture = digest([title, ...texts.toSpliced(start, end - start).filter(Boolean)].join('\n'))
  // The prompt alone stays in view, for a rule may take it as the sign of being idle.
  const opening = composer && agent.prompt?.exec(texts[start] ?? '')?.[0].trimEnd()
  const inView = texts.toSpliced(start, end - start, opening ?? '').filter(Boolean)
  const view = { title, bottom: inView.slice(-BOTTOM_LINES).join('\n'), hasComposer: !!composer }
  const shows = (signs: Sign[]) => signs.map((sign) => evidenceOf(sign, view)).find(Boolean)

  const shown = composer ? rows.slice(0, start) : rows
  const { dialog, offersChoice } = readDialog(shown, screen.width, agent.dialogs, questionRow)
  const [working, idle] = [shows(agent.working), shows(agent.idle)]
  // With no prompt to look for, only an agent's own rules can say that a menu is an old one.
  const isLive = agent.prompt ? !composer : !working && !idle
  const blocked =
    shows(agent.blocked) ?? (offersChoice && isLive ? 'it offers a choice and has no composer' : '')
  const byFile = `its status file says ${statusFile?.waitingFor ?? statusFile?.state ?? ''}`
  if (blocked || statusFile?.state === 'blocked') {
    // Keys would go to the composer, so whatever is listed above it cannot be chosen.
    const offered = composer && !blocked ? { ...dialog, items: [], focus: undefined } : dialog
    return { state: 'blocked', evidence: blocked || byFile, composer, dialog: offered, picture }
  }

  const reading = (state: State, evidence: string) => {
    const failure = state === 'idle' ? failureIn(texts.slice(0, composer?.start), agent) : undefined
    return { state, evidence, composer, failure, picture }
  }
  if (statusFile && (composer || statusFile.state === 'working'))
    return reading(statusFile.state, byFile)
  if (working) return reading('working', working)
  if (idle) return reading('idle', idle)
  const hasNoComposer = agent.prompt && !composer
  const why = hasNoComposer ? 'its composer is not on the screen' : undefined
  return reading('unknown', why ?? `no rule for ${agent.name} fits its title or screen`)
}

/** A program that prints line by line leaves its last prompt on the screen, above what it then asks. */
function asksBelow({ end }: Composer, { title, rows, cursorRow }: Screen, agent: Agent): boolean {
  if (cursorRow === undefined || cursorRow < end) return false
  const below = rows.slice(end).flatMap(({ text }) => text || [])
  const view = { title, bottom: below.slice(-BOTTOM_LINES).join('\n'), hasComposer: false }
  return agent.blocked.some((sign) => sign.screen && evidenceOf(sign, view))
}

function evidenceOf(
  sign: Sign,
  { title, bottom, hasComposer }: { title: string; bottom: string; hasComposer: boolean },
): string | undefined {
  if (sign.composer !== undefined && sign.composer !== hasComposer) return undefined
  if (sign.title?.test(title) === false || sign.unless?.test(bottom)) return undefined
  if (!sign.screen) {
    if (sign.composer) return 'its composer is on the screen, with no sign of work'
    return `the title is "${shorten(title.trim(), EVIDENCE_CHARS)}"`
  }
  const match = sign.screen.exec(bottom)
  if (!match) return undefined
  const [line = ''] = bottom.slice(bottom.lastIndexOf('\n', match.index) + 1).split('\n')
  return `the screen shows "${shorten(unframed(line), EVIDENCE_CHARS)}"`
}

/** The paragraph that reports a failure, unless a message or a reply has come after it. */
function failureIn(texts: readonly string[], { failed }: Agent): string | undefined {
  const start = texts.findLastIndex((text) => failed?.test(text))
  if (start < 0) return undefined
  const isNews = (text: string) =>
    /^ *[❯›>] /.test(text) || (TRANSCRIPT_ITEM.test(text) && !/^[ℹ✻]/.test(text))
  if (texts.slice(start + 1).some(isNews)) return undefined
  const end = texts.indexOf('', start)
  const paragraph = texts.slice(start, end < 0 ? undefined : end).map(unframed)
  return shorten(paragraph.join(' ').replace(/^[^\p{L}[{]+/u, ''), FAILURE_CHARS)
}
