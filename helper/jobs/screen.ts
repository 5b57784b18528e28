import xterm from '@xterm/headless'

export const SIZE = { cols: 120, rows: 40 }
const SCROLLBACK = 5000
/** Little enough that it cannot scroll a line out of the scrollback before that is passed on. */
const SLICE_BYTES = 1024
const MAX_REPEAT = 1000

/** A terminal emulator. What scrolls off its top can no longer change, and is passed on as text. */
export class Screen {
  readonly terminal = new xterm.Terminal({
    ...SIZE,
    scrollback: SCROLLBACK,
    allowProposedApi: true,
    logLevel: 'off',
  })
  /** How many rows of the scrollback have been passed on. */
  #passed = 0

  constructor(private readonly onScrolledOff: (text: string) => void) {
    const { parser } = this.terminal
    // `clear` also asks to erase the scrollback, which is our log.
    parser.registerCsiHandler({ final: 'J' }, ([what]) => what === 3)
    // These repeat as often as they are told, and billions would keep the runner from its time limit.
    for (const final of 'bILMSTZ')
      parser.registerCsiHandler({ final }, ([count]) => Number(count) > MAX_REPEAT)
    parser.registerEscHandler({ final: 'c' }, () => {
      this.#passOn()
      this.#passed = 0
      return false
    })
  }

  /** Resolves once the bytes have been drawn. */
  write(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length; at += SLICE_BYTES)
      this.terminal.write(bytes.subarray(at, at + SLICE_BYTES), () => this.#passOn())
    return new Promise((resolve) => this.terminal.write('', resolve))
  }

  /** What is on the screen, without the empty rows at its foot. */
  text(): string {
    const { active } = this.terminal.buffer
    const text = rowsOf(active, active.baseY, active.length).trimEnd()
    const endsInNewline = active.cursorX === 0 && text !== ''
    return endsInNewline ? `${text}\n` : text
  }

  #passOn(): void {
    const { normal } = this.terminal.buffer
    if (normal.baseY > this.#passed) this.onScrolledOff(rowsOf(normal, this.#passed, normal.baseY))
    this.#passed = normal.baseY
    if (this.#passed < SCROLLBACK / 2) return
    // Once the scrollback is full its rows are renumbered unseen, so it is emptied in good time.
    this.terminal.options.scrollback = 0
    this.terminal.options.scrollback = SCROLLBACK
    this.#passed = normal.baseY
  }
}

/** A line that only wrapped at the screen's edge stays one line, so a long URL stays whole. */
function rowsOf(buffer: xterm.IBuffer, from: number, to: number): string {
  let text = ''
  for (let row = from; row < to; row++) {
    const line = buffer.getLine(row)?.translateToString(true) ?? ''
    text += buffer.getLine(row + 1)?.isWrapped ? line : `${line.trimEnd()}\n`
  }
  return text
}
