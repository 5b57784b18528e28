import { defineTool, GangwayError, Type, type ToolContext } from 'gangway-mcp/plugin'
import { DisplayName, type ChooseDisplay, type Target } from './choose.js'
import type { Display } from './display.js'
import type { Size } from './geometry.js'
import { INPUT_TIMEOUT_MS, sendKeys, sendPointer } from './input.js'
import { chordsOfKeys, chordsOfText } from './keyboard/chords.js'
import { BUTTONS, pointerCommands } from './pointer.js'
import { MAX_QUEUE_MS, DisplayLock } from './display-lock.js'
import { act, AfterInput, Screenshot, screenshot } from './view.js'

const MAX_TEXT_CHARS = 5000
const TYPING_GAP_MS = 1
/** A shortcut often moves the focus, so the next key waits for that to happen. */
const SHORTCUT_GAP_MS = 60

const OWNER_ONLY =
  'Leave captchas, passwords and two-factor codes to the owner: give them boardUrl.'

const target = {
  agent: Type.Optional(
    Type.String({ minLength: 1, description: 'The agent whose screen to use.' }),
  ),
  display: Type.Optional(DisplayName('Or a display, such as ":3".')),
}
const thenLook = { screenshot: Type.Boolean({ default: true }) }
const point = { x: Type.Number(), y: Type.Number() }
const [Offset, Length] = [Type.Integer({ minimum: 0 }), Type.Integer({ minimum: 1 })]

export function desktopTools(choose: ChooseDisplay) {
  const lock = new DisplayLock()
  const acting = {
    effect: 'control',
    output: AfterInput,
    // Each step has its own deadline and says what was sent. Core's must not cut in before them.
    deadlineMs: () => MAX_QUEUE_MS + INPUT_TIMEOUT_MS + 30_000,
  } as const

  async function perform(
    input: Target & { screenshot: boolean },
    context: ToolContext,
    send: (display: Display, screen: Size) => Promise<void>,
  ) {
    const display = await choose(input, context, { exact: true })
    const attachImage = input.screenshot ? context.attachImage : undefined
    return lock.run(display, context.signal, () =>
      act(display, (screen) => send(display, screen), attachImage),
    )
  }

  return [
    defineTool({
      name: 'desktop_screenshot',
      title: 'Look at a screen',
      description:
        'Shows an agent’s screen, to see what it is stuck on. region, in the full screenshot’s pixels, zooms in on small text. ' +
        `If busy is true it is using the screen, and your input could collide with its own. ${OWNER_ONLY}`,
      effect: 'read',
      input: Type.Object({
        ...target,
        region: Type.Optional(Type.Object({ x: Offset, y: Offset, width: Length, height: Length })),
      }),
      output: Screenshot,
      run: async (input, context) =>
        screenshot(await choose(input, context, { exact: false }), input.region, context),
    }),
    defineTool({
      ...acting,
      name: 'desktop_click',
      title: 'Click on a screen',
      description: `Clicks, scrolls or drags at x, y in the full screenshot’s pixels, then shows the screen. ${OWNER_ONLY}`,
      input: Type.Object({
        ...target,
        ...point,
        button: Type.Enum(BUTTONS, { default: 'left' }),
        count: Type.Integer({
          minimum: 1,
          maximum: 100,
          default: 1,
          description: 'Clicks or wheel notches.',
        }),
        dragTo: Type.Optional(Type.Object(point)),
        ...thenLook,
      }),
      run: (input, context) =>
        perform(input, context, (display, screen) =>
          sendPointer(display, pointerCommands(input, screen)),
        ),
    }),
    defineTool({
      ...acting,
      name: 'desktop_type',
      title: 'Type on a screen',
      description: `Types text into the focused field, then shows the screen. Click the field first. A newline presses Enter. ${OWNER_ONLY}`,
      input: Type.Object({
        ...target,
        text: Type.String({ minLength: 1, maxLength: MAX_TEXT_CHARS }),
        secret: Type.Optional(Type.Boolean({ description: 'Only the owner may set it.' })),
        ...thenLook,
      }),
      audited: (input) => (input.secret ? { ...input, text: '[secret]' } : input),
      run(input, context) {
        if (input.secret && !context.caller.owner) {
          const problem = 'Only the owner can type text that the audit log does not keep.'
          throw new GangwayError('FORBIDDEN', problem, 'Give them a screenshot’s boardUrl.')
        }
        const chords = chordsOfText(input.text)
        return perform(input, context, (display) => sendKeys(display, chords, TYPING_GAP_MS))
      },
    }),
    defineTool({
      ...acting,
      name: 'desktop_key',
      title: 'Press keys on a screen',
      description: `Presses keys in turn, such as "ctrl+l", "Esc" or "Tab Tab Enter", then shows the screen. ${OWNER_ONLY}`,
      input: Type.Object({
        ...target,
        keys: Type.String({ minLength: 1, maxLength: 2000 }),
        ...thenLook,
      }),
      run(input, context) {
        const chords = chordsOfKeys(input.keys)
        return perform(input, context, (display) => sendKeys(display, chords, SHORTCUT_GAP_MS))
      },
    }),
  ]
}
