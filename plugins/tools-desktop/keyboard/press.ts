// To type a character that the keyboard lacks, xdotool puts it on a spare key for a few milliseconds.
// A window that is busy just then reads the key too late, and gets another character or none. So we
// lend the spare keys ourselves, and take them back only once the window has read them.
import { spawnSync } from 'node:child_process'
import type { Display } from 'x11'
import { batches } from './batches.js'
import type { Chord } from './chords.js'
import { bindKey, keyboardMap, windowCatchesUp } from './x-server.js'

const CAPS_LOCK = 0xffe5
const MAX_CATCH_UP_MS = 8000

export interface KeyRequest {
  chords: Chord[]
  gapMs: number
  budgetMs: number
}

export interface KeyReport {
  sent: number
  stopped?: 'missing' | 'frozen' | 'unconfirmed' | 'slow' | 'failed'
  reason?: string
}

export async function press(x: Display, request: KeyRequest): Promise<KeyReport> {
  const deadline = performance.now() + request.budgetMs
  const keys = [...(await keyboardMap(x))]
  const present = new Set(keys.flatMap(([, keysyms]) => keysyms))
  const spare = keys
    .filter(([, keysyms]) => keysyms.every((keysym) => keysym === 0))
    .map(([keycode]) => keycode)
    // Browsers know no key by the lowest code, 8, and xdotool would take it for its own use.
    .slice(1)

  let sent = 0
  for (const { chords, missing } of batches(request.chords, present, spare.length)) {
    if (performance.now() > deadline) return { sent, stopped: 'slow' }
    if (missing.size > spare.length) {
      return { sent, stopped: 'failed', reason: 'the keyboard layout has no spare key' }
    }
    const lent = spare.slice(0, missing.size)
    const isStuck = async () => lent.length > 0 && !(await windowCatchesUp(x, MAX_CATCH_UP_MS))
    try {
      const keysyms = [...missing]
      await Promise.all(lent.map((keycode, index) => bindKey(x, keycode, keysyms[index] ?? 0)))
      // Chromium learns of the new keys on a second connection, which the presses could overtake.
      if (await isStuck()) return { sent, stopped: 'frozen' }
      const failure = xdotoolKey(chords, request.gapMs)
      if (failure) return { sent, ...failure }
      sent += chords.length
      if (await isStuck()) return { sent, stopped: 'unconfirmed' }
    } finally {
      await Promise.all(lent.map((keycode) => bindKey(x, keycode, 0)))
    }
  }
  return { sent }
}

function xdotoolKey(chords: Chord[], gapMs: number): Omit<KeyReport, 'sent'> | undefined {
  const words = chords.map((chord) => chord.map((keysym) => `0x${keysym.toString(16)}`).join('+'))
  // Caps Lock would invert the letters' case, so it is off while typing, unless it is being pressed.
  const clear = chords.flat().includes(CAPS_LOCK) ? '' : '--clearmodifiers '
  const input = `key ${clear}--delay ${gapMs} ${words.join(' ')}\n`
  const { error, status, stderr } = spawnSync('xdotool', ['-'], { input, encoding: 'utf8' })
  if (error && 'code' in error && error.code === 'ENOENT') return { stopped: 'missing' }
  if (status === 0) return undefined
  return { stopped: 'failed', reason: error?.message ?? `xdotool: ${stderr.trim().slice(0, 500)}` }
}
