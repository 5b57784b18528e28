import { GangwayError } from 'gangway-mcp/plugin'
import type { Snapshot } from '../protocol.js'
import type { Agent } from '../screen/rules.js'
import type { Terminal } from '../terminals.js'
import { PANE_LOCKED } from './refusal.js'

const STOP_MS = 8000
/** How long after stopping an agent may put the prompt back in its composer. */
const RETURN_MS = 500
const ERASE_MS = 2000
const MOST_ERASURES = 40
/** Ctrl+U empties a line of a draft, and Backspace joins it to the one before. */
const ERASE_LINES = Array.from({ length: 10 }, () => ['C-u', 'BSpace']).flat()

export interface Interruption {
  interrupted: boolean
  detail?: string
  /** The prompt that came back as a draft, and was erased. */
  erased?: string
}

const isBusy = ({ reading }: Snapshot) => reading.state === 'working' || reading.state === 'blocked'
const draftOf = (snapshot: Snapshot | undefined) => snapshot?.reading.composer?.draft

/** Presses the key once, and only at a turn or a dialog: at rest it would quit or rewind the agent. */
export async function interrupt(
  terminal: Terminal,
  before: Snapshot,
  agent: Agent,
): Promise<Interruption> {
  const { run } = before
  const nothingTyped = {
    interrupted: false,
    detail: 'It shows no turn to stop, so nothing was typed.',
  }
  if (!isBusy(before)) return nothingTyped
  if (!before.takesInput) throw PANE_LOCKED
  if (!agent.interruptKey) {
    const problem = `Nothing was typed: it is not known which key stops ${agent.name}.`
    const fix = `The owner can set tools-panes.agents.${agent.name}.interruptKey.`
    throw new GangwayError('PANE_UNKNOWN', problem, fix)
  }
  const keys = [agent.interruptKey]
  if (!(await terminal.type({ keys }, { run, states: ['working', 'blocked'] }))) return nothingTyped

  const hasStopped = (snapshot: Snapshot) => snapshot.reading.state === 'idle'
  const stopped = await terminal.until(run, hasStopped, STOP_MS)
  if (stopped && isBusy(stopped)) {
    const detail =
      'The key was pressed once, but it has not stopped, or has begun a queued message.'
    return { interrupted: false, detail }
  }
  // A draft that was there before is a person's.
  if (!stopped || draftOf(before)) return { interrupted: true }
  const returned = await terminal.until(run, (each) => Boolean(draftOf(each)), RETURN_MS)
  const erased = draftOf(returned)
  if (!erased) return { interrupted: true }
  if (await erase(terminal, run, erased)) return { interrupted: true, erased }
  return {
    interrupted: true,
    detail: 'Its prompt came back as a draft, which could not be erased.',
  }
}

/** Erases backwards from the cursor, after the keys in `first`. Resolves to whether the composer is empty. */
export async function erase(
  terminal: Terminal,
  run: string | undefined,
  whole: string,
  first: string[] = [],
): Promise<boolean> {
  let draft: string | undefined = whole
  for (let round = 0; draft && round < MOST_ERASURES; round++) {
    const before: string = draft
    // Unlike Ctrl+C, these keys do nothing in a composer that is empty already.
    await terminal.type(
      { keys: [...first, ...ERASE_LINES] },
      { run, states: ['idle', 'working'], draft },
    )
    draft = draftOf(await terminal.until(run, (each) => draftOf(each) !== before, ERASE_MS))
    if (draft === before) return false
  }
  return draft === ''
}
