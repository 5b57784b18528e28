import { GangwayError, RETRY_OR_STATUS } from 'gangway-mcp/plugin'
import { reasonOf, type Display } from './display.js'
import { imageSize, type Box } from './geometry.js'

const TIMEOUT_MS = 15_000
const MAX_BYTES = 120_000
const LOWER_QUALITIES = [60, 40, 25, 15, 8]

/** A screen has settled once it has kept still this long. */
const STILL_SECONDS = 0.35
const MAX_SETTLE_SECONDS = 3
/** A change of up to this many pixels, such as a blinking caret, still counts as no change. */
const CARET_PIXELS = 60

/** A JPEG of part of the screen, as it is now. */
export async function capture(display: Display, area: Box): Promise<Buffer> {
  // At a lower rate, ffmpeg sits out a frame's interval before it gives us the first.
  const jpeg = await grab(display, area, ['-framerate', '1000'], [])
  if (jpeg) return jpeg
  throw new GangwayError('FAILED', 'ffmpeg gave no image.', RETRY_OR_STATUS)
}

/** The first frame at which the screen has settled, or the latest if it keeps moving. */
export async function captureSettled(display: Display, area: Box) {
  const noise = (CARET_PIXELS / (area.width * area.height)).toFixed(9)
  const jpeg = await grab(
    display,
    area,
    ['-framerate', '10', '-t', String(MAX_SETTLE_SECONDS)],
    [
      'format=bgra',
      `freezedetect=noise=${noise}:duration=${STILL_SECONDS}`,
      'metadata=mode=select:key=lavfi.freezedetect.freeze_start',
    ],
  )
  return { jpeg: jpeg ?? (await capture(display, area)), settled: jpeg !== undefined }
}

/** Encodes the first frame that passes `filters`, if any does. */
async function grab(display: Display, area: Box, timing: string[], filters: string[]) {
  const { width, height } = imageSize(area)
  const scale = `scale=${width}:${height}:flags=lanczos`
  const argv = [
    ['ffmpeg', '-nostdin', '-loglevel', 'error', '-probesize', '32', '-f', 'x11grab', ...timing],
    ['-video_size', `${area.width}x${area.height}`, '-i', `${display.name}+${area.x},${area.y}`],
    ['-vf', [...filters, scale].join(','), '-frames:v', '1'],
    ['-pix_fmt', 'yuvj420p', '-q:v', '4', '-f', 'mjpeg', 'pipe:1'],
  ].flat()
  const result = await display.exec(argv, { encoding: 'base64', timeoutMs: TIMEOUT_MS })
  if (result.state !== 'done' || result.exitCode !== 0) {
    const problem = `ffmpeg could not capture ${display.name}: ${reasonOf(result)}.`
    throw new GangwayError('FAILED', problem, RETRY_OR_STATUS)
  }
  return result.stdout === '' ? undefined : lighten(Buffer.from(result.stdout, 'base64'))
}

/** Lowers the JPEG's quality to fit. It never resizes, because clicks depend on the image's size. */
async function lighten(jpeg: Buffer): Promise<Buffer> {
  let lighter = jpeg
  for (const quality of LOWER_QUALITIES) {
    if (lighter.length <= MAX_BYTES) break
    const { default: sharp } = await import('sharp')
    lighter = await sharp(jpeg).jpeg({ quality }).toBuffer()
  }
  return lighter
}
