// Answers a dialog as a careful person would: move the focus one step at a time, watch each step land,
// and press Enter once. A digit would be quicker, but some dialogs ignore it, some give it another
// meaning, and one that comes late approves the next command.
import { setTimeout as sleep } from 'node:timers/promises'
import { GangwayError } from 'gangway-mcp/plugin'
import { type PaneStatus, dialogMark, type Keystrokes, type Snapshot } from '../protocol.js'
import type { Dialog, Item } from '../screen/dialog.js'
import { closingOf, lookForDialog } from '../screen/redraw.js'
import type { Agent } from '../screen/rules.js'
import { squeeze } from '../screen/text.js'
import type { Terminal } from '../terminals.js'
import { REMARK_KEY, type Choice } from './choice.js'
import { PANE_LOCKED } from './refusal.js'

/** An agent may ignore keys while a dialog is very new. */
const YOUNGEST_DIALOG_MS = 400
/** Agents take an Enter that comes sooner after a paste as part of it. */
const AFTER_PASTE_MS = 300
const STEP_MS = 4000
const CLOSE_MS = 8000
const MOST_STEPS = 40
const END_CHARS = 12
/** These errors mean that no option was chosen, whatever keys were pressed. */
const REFUSALS = ['QUESTION_CHANGED', 'QUESTION_CUT', 'INVALID_ARGUMENTS']

export interface Answered {
  outcome: 'answered' | 'unconfirmed'
  detail?: string
}

export function questionChanged(): GangwayError {
  return new GangwayError(
    'QUESTION_CHANGED',
    'No answer was given: that question has been answered, or is no longer what the agent shows.',
    'Call read_pane or list_panes for what it shows now.',
  )
}

/** The dialog did not follow a key, so the answer stops before the key that would confirm it. */
class Stalled extends Error {}

export class Answer {
  #dialog: Dialog
  /** Its options, with those that were found by scrolling. */
  #items: readonly Item[]
  #rows: string[] = []
  #hasTyped = false

  constructor(
    private readonly terminal: Terminal,
    private readonly pane: PaneStatus & { dialog: Dialog },
    private readonly agent: Agent,
  ) {
    this.#dialog = pane.dialog
    this.#items = pane.dialog.items
  }

  /** `choose` throws if the answer fits none of the options. `spend` is called before it is given. */
  async give(
    choose: (dialog: Dialog) => Choice,
    spend: (choice: Choice) => void,
  ): Promise<Answered> {
    const { since = 0, answers = 0 } = this.terminal.agent()?.appearance ?? {}
    // A clock that has gone back makes its age negative.
    await sleep(Math.max(0, YOUNGEST_DIALOG_MS - Math.max(0, Date.now() - since)))
    const unmoved = (each: Dialog) => dialogMark({ ...each, focus: undefined })
    const first = await this.#lookFor((dialog) => unmoved(dialog) === unmoved(this.#dialog))
    if (!first.takesInput) throw PANE_LOCKED
    // What a program that is not reading keys leaves unread goes to the shell.
    if (this.agent.multiline && !first.readsKeys) {
      const problem = `Nothing was typed: ${this.agent.name} is not reading the keyboard.`
      throw new GangwayError('PANE_UNKNOWN', problem, 'Look with read_pane, and try again later.')
    }
    this.#see(first)
    try {
      const choice = await this.#resolve(choose)
      spend(choice)
      const { unfocused } = this.agent.dialogs
      if (unfocused?.test(this.#dialog.footer)) {
        await this.#step({ keys: ['Tab'] }, ({ footer }) => !unfocused.test(footer))
      }
      if (answers > 0) await this.#proveAwake()
      return await this.#confirm(await this.#prepare(choice))
    } catch (error) {
      if (error instanceof Stalled)
        return unconfirmed(`${error.message}, so nothing was confirmed.`)
      const isLost = error instanceof GangwayError && !REFUSALS.includes(error.code)
      if (!isLost || !this.#hasTyped) throw error
      return unconfirmed(`Keys were pressed, and then: ${error.problem}`)
    }
  }

  /** An answer that fits nothing on the screen may be meant for an option that has scrolled off it. */
  async #resolve(choose: (dialog: Dialog) => Choice): Promise<Choice> {
    const { dialog } = this.pane
    try {
      return choose(dialog)
    } catch (error) {
      if (!dialog.scrolls || this.#dialog.focus === undefined) throw error
    }
    const start = focusedIn(this.#dialog)
    const items = [...dialog.items]
    for (let steps = 0; steps < MOST_STEPS; steps++) {
      await this.#move(true)
      items.push(...this.#dialog.items.filter((item) => !items.some(sameAs(item))))
      if (focusedIn(this.#dialog) === start) break
    }
    this.#items = items
    return choose({ ...dialog, items })
  }

  /** Does all but the last key, which it returns. */
  async #prepare({ items, text }: Choice): Promise<string | undefined> {
    const [first] = items
    if (!first) return this.#answerPlainPrompt(text?.words ?? '')
    if (first.isTicked !== undefined) await this.#tick(items, text?.item)
    else if (!text && this.#dialog.focus === undefined && first.number) return first.number
    else if (!text) await this.#focus(sameAs(first))
    if (text?.item) await this.#write(text.item, text.words)

    if (first.isTicked !== undefined) {
      const hasButton = this.#dialog.scrolls || this.#dialog.items.some(({ isButton }) => isButton)
      // Where there is no button, Enter also takes the option that has the focus.
      if (hasButton) await this.#focus(({ isButton }) => isButton)
      else if (!text) await this.#focus(({ isTicked }) => isTicked === true)
    }
    return 'Enter'
  }

  /** A prompt such as `(y/n)` may act on the first letter, and then must get no Enter. */
  async #answerPlainPrompt(words: string): Promise<string | undefined> {
    const before = this.#dialog
    if (this.agent.multiline) throw new Stalled('The dialog shows nowhere to type')
    await this.#type({ paste: words })
    await sleep(AFTER_PASTE_MS)
    const now = await this.terminal.until(
      this.pane.run,
      ({ reading }) => reading.dialog?.asks !== before.asks,
      STEP_MS,
    )
    const { dialog } = now?.reading ?? {}
    if (!dialog) return undefined
    if (squeeze(dialog.asks) !== squeeze(before.asks + words))
      throw new Stalled('The text did not appear at the prompt')
    this.#dialog = dialog
    return 'Enter'
  }

  async #confirm(key: string | undefined): Promise<Answered> {
    if (key === undefined) return { outcome: 'answered' }
    const hasClosed = closingOf(this.#dialog)
    await this.#type({ keys: [key] })
    const isOver = ({ reading }: Snapshot) => hasClosed(reading, performance.now())
    const last = await this.terminal.until(this.pane.run, isOver, CLOSE_MS)
    if (!last || isOver(last)) return { outcome: 'answered' }
    return unconfirmed(
      'The key was pressed once, but the dialog was not seen to close. The agent may yet take it, or may have asked again.',
    )
  }

  /** An earlier answer's Enter may still be unread. It would be read before these keys are. */
  async #proveAwake(): Promise<void> {
    const { focus, items } = this.#dialog
    if (focus === undefined || items.length < 2) return
    await this.#move(focus === 0)
    const { context } = this.#dialog
    if (context !== this.pane.dialog.context) throw questionChanged()
  }

  async #tick(chosen: readonly Item[], field: Item | undefined): Promise<void> {
    for (const item of this.#items) {
      const isWanted = chosen.includes(item)
      if (item.isButton || item === field || item.isTicked === isWanted) continue
      await this.#focus(sameAs(item))
      const isDone = ({ items }: Dialog) => items.find(sameAs(item))?.isTicked === isWanted
      await this.#step({ keys: [this.agent.toggleKey] }, isDone)
    }
  }

  async #write(item: Item, words: string): Promise<void> {
    // A field may have a letter of its own, and show no focus until that opens it.
    const letter = /^\D$/.exec(item.number ?? '')?.[0]
    if (!letter) await this.#focus(sameAs(item))
    const opener = letter ?? (REMARK_KEY.test(this.#dialog.footer) ? 'Tab' : undefined)
    if (opener) {
      const { footer } = this.#dialog
      await this.#step({ keys: [opener] }, (dialog) => dialog.footer !== footer)
    } else if (!item.takesText) throw new Stalled('That option takes no text')

    const before = countShown(words, this.#rows)
    await this.#step({ paste: words }, (_, rows) => countShown(words, rows) > before)
    await sleep(AFTER_PASTE_MS)
    this.#see(await this.#lookFor((dialog) => this.#isSame(dialog)))
  }

  async #focus(isTarget: (item: Item) => boolean): Promise<void> {
    for (let steps = 0; steps < MOST_STEPS; steps++) {
      const { items, focus, scrolls } = this.#dialog
      const target = items.findIndex(isTarget)
      if (focus === undefined)
        throw new Stalled('The dialog does not show which option has the focus')
      if (target === focus) return
      if (target < 0 && !scrolls) break
      await this.#move(target < 0 || target > focus)
    }
    throw new Stalled('The focus could not be moved to that option')
  }

  async #move(isForward: boolean): Promise<void> {
    const [back, forward] = this.#dialog.isHorizontal ? ['Left', 'Right'] : ['Up', 'Down']
    const before = focusedIn(this.#dialog)
    const hasMoved = (dialog: Dialog) => ![before, undefined].includes(focusedIn(dialog))
    await this.#step({ keys: [isForward ? forward : back] }, hasMoved)
  }

  /** Types, and waits until the same dialog shows the effect and has been drawn to its end. */
  async #step(strokes: Keystrokes, hasLanded: (dialog: Dialog, rows: string[]) => boolean) {
    await this.#type(strokes)
    let earlier: string | undefined
    const isDone = ({ reading: { dialog }, rows }: Snapshot) => {
      const mark =
        dialog && this.#isSame(dialog) && hasLanded(dialog, rows) ? dialogMark(dialog) : undefined
      const isSteady = mark !== undefined && mark === earlier
      earlier = mark
      return isSteady
    }
    const last = await this.terminal.until(this.pane.run, isDone, STEP_MS)
    this.#see(last)
    if (!last || !isDone(last)) throw new Stalled('The dialog did not respond to the keyboard')
  }

  async #type(strokes: Keystrokes): Promise<void> {
    const guard = {
      run: this.pane.run,
      states: ['blocked' as const],
      dialog: dialogMark(this.#dialog),
    }
    if (!(await this.terminal.type(strokes, guard))) throw questionChanged()
    this.#hasTyped = true
  }

  async #lookFor(isExpected: (dialog: Dialog) => boolean): Promise<Snapshot> {
    const found = await lookForDialog(
      () => this.terminal.look({ thorough: true }),
      ({ run, reading: { dialog } }) => run === this.pane.run && !!dialog && isExpected(dialog),
    )
    if (!found) throw questionChanged()
    return found
  }

  #isSame({ subject, asks }: Dialog): boolean {
    return subject === this.pane.dialog.subject || this.agent.dialogs.explains?.test(asks) === true
  }

  #see(snapshot: Snapshot | undefined): void {
    const dialog = snapshot?.reading.dialog
    if (!snapshot || !dialog || !this.#isSame(dialog)) throw questionChanged()
    this.#dialog = dialog
    this.#rows = snapshot.rows
  }
}

/** How often a text is on the screen. A narrow field shows only one end of it, or folds it. */
function countShown(words: string, rows: readonly string[]): number {
  const unwrapped = (text: string) => text.replace(/[\s│┃]/g, '')
  const [shown, text] = [unwrapped(rows.join('')), unwrapped(words)]
  const signs = [text.slice(0, END_CHARS), text.slice(-END_CHARS), '[Pasted']
  return signs.reduce((count, sign) => count + shown.split(sign).length - 1, 0)
}

function focusedIn({ items, focus }: Dialog): string | undefined {
  const item = items[focus ?? -1]
  return item && (item.number ?? item.label)
}

/** A label may grow when its option has the focus, or give way to what is typed. A number stays. */
function sameAs({ number, label }: Item): (item: Item) => boolean {
  return (item) => (number === undefined ? item.label === label : item.number === number)
}

function unconfirmed(why: string): Answered {
  return { outcome: 'unconfirmed', detail: `${why} Look with read_pane before you answer again.` }
}
