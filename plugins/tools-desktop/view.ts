import { GangwayError, Type, type Static, type ToolContext } from 'gangway-mcp/plugin'
import { capture, captureSettled } from './capture.js'
import type { Display } from './display.js'
import { boxOnScreen, describeZoom, imageSize, type Box, type Size } from './geometry.js'

const view = {
  computer: Type.String(),
  display: Type.String(),
  width: Type.Integer({ description: 'Of the image.' }),
  height: Type.Integer(),
  screenWidth: Type.Integer(),
  screenHeight: Type.Integer(),
  busy: Type.Boolean({ description: 'An agent is using this screen now.' }),
  activeWindow: Type.Optional(Type.String({ description: 'Its title.' })),
  boardUrl: Type.Optional(
    Type.String({ description: 'Where the owner can use this screen, and type a password.' }),
  ),
}

export const Screenshot = Type.Object({
  ...view,
  region: Type.Optional(
    Type.Object({
      x: Type.Integer(),
      y: Type.Integer(),
      width: Type.Integer(),
      height: Type.Integer(),
      scaleX: Type.Number(),
      scaleY: Type.Number(),
      toClick: Type.String(),
    }),
  ),
})

export const AfterInput = Type.Object({
  ...view,
  sent: Type.Literal(true, { description: 'The input was sent.' }),
  settled: Type.Optional(Type.Boolean({ description: 'False if the screen was still moving.' })),
  screenshotError: Type.Optional(Type.String()),
})

export async function screenshot(
  display: Display,
  region: Box | undefined,
  { attachImage }: ToolContext,
): Promise<Static<typeof Screenshot>> {
  const screen = await display.size()
  const area = region ? boxOnScreen(region, screen) : { x: 0, y: 0, ...screen }
  const [jpeg, busy, activeWindow] = await Promise.all([
    capture(display, area),
    display.isBusy(),
    titleIfKnown(display),
  ])
  attachImage(jpeg, 'image/jpeg')
  const image = imageSize(area)
  const zoom = region && describeZoom(region, image)
  return { ...describe(display, screen), ...image, busy, activeWindow, region: zoom }
}

/** Sends input, then looks at the screen. Once the input is sent, a failed look does not fail the call. */
export async function act(
  display: Display,
  send: (screen: Size) => Promise<void>,
  attachImage: ToolContext['attachImage'] | undefined,
): Promise<Static<typeof AfterInput>> {
  const [screen, busy] = await Promise.all([display.size(), display.isBusy()])
  await send(screen)
  const sent = { sent: true, ...describe(display, screen), busy } as const
  if (!attachImage) return sent
  try {
    // The input may itself have changed the resolution.
    const now = await display.size()
    const { jpeg, settled } = await captureSettled(display, { x: 0, y: 0, ...now })
    attachImage(jpeg, 'image/jpeg')
    return {
      ...sent,
      ...describe(display, now),
      settled,
      activeWindow: await titleIfKnown(display),
    }
  } catch (error) {
    const cause = error instanceof GangwayError ? error.toString() : 'The image was unreadable.'
    const screenshotError = `The input was sent, so do not repeat it. Only the screenshot failed. ${cause}`
    return { ...sent, screenshotError }
  }
}

function describe({ computer, name, about }: Display, screen: Size) {
  const sizes = { ...imageSize(screen), screenWidth: screen.width, screenHeight: screen.height }
  return { computer: computer.name, display: name, ...sizes, boardUrl: about.boardUrl }
}

/** A picture is still worth having on a computer with no xdotool. */
function titleIfKnown(display: Display): Promise<string | undefined> {
  return display.activeWindow().catch(() => undefined)
}
