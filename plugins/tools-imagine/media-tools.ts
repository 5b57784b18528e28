import type { FastifyInstance } from 'fastify'
import {
  defineTool,
  GangwayError,
  JobState,
  previewImage,
  Type,
  type Tool,
  type ToolContext,
} from 'gangway-mcp/plugin'
import type { SharedFile } from '../tools-shell/public.js'
import { checkImage } from './inputs.js'
import { findGrok } from './installation.js'
import { imageRequest, videoRequest } from './requests.js'
import { addRunKind, promptOf, waitOf } from './runs.js'
import { fileOf } from './outcome.js'

/** The CLI waits 5 minutes for each image or video, and retries its model for about as long. */
const TIME_LIMIT_MS = 30 * 60_000
const MAX_IMAGE_BYTES = 16 * 1024 * 1024
const RATIOS = 'auto 1:1 16:9 9:16 4:3 3:4 3:2 2:3 2:1 1:2 19.5:9 9:19.5 20:9 9:20'.split(' ')

const Prompt = promptOf(20_000)
const AspectRatio = Type.Optional(Type.Enum(RATIOS))
const Made = Type.Object({
  job: Type.String(),
  state: JobState,
  sessionId: Type.String(),
  path: Type.Optional(Type.String()),
  url: Type.Optional(Type.String({ description: 'Where the user can see it.' })),
  expiresAt: Type.Optional(Type.String()),
  note: Type.Optional(Type.String()),
  progress: Type.Optional(Type.String()),
})

export function grokImage(app: FastifyInstance, configured?: string): Tool {
  const start = addRunKind(app.gangway, {
    tool: 'grok_image',
    timeoutMs: TIME_LIMIT_MS,
    async resultOf(outcome, { program }, context) {
      const path = fileOf(outcome, 'image', program)
      await attachPreview(path, context)
      return withLink(app, path, context)
    },
  })
  return defineTool({
    name: 'grok_image',
    title: 'Make an image',
    description:
      'Generates an image with Grok Imagine, or edits images. Returns a preview, and the full file’s path and link. If state is running, call get_job.',
    effect: 'control',
    input: Type.Object({
      prompt: Prompt,
      images: Type.Optional(
        Type.Array(Type.String(), { maxItems: 10, description: 'Paths to edit or combine.' }),
      ),
      aspectRatio: AspectRatio,
      waitMs: waitOf(45_000),
    }),
    output: Made,
    async run({ prompt, images: given = [], aspectRatio, waitMs }, context) {
      const { computer } = context
      if (given.length === 1) refuseNewShape(aspectRatio)
      const images = await Promise.all(given.map((path) => checkImage(computer, path)))
      const grok = await findGrok(computer, configured)
      const request = imageRequest({ prompt, images, aspectRatio })
      return start({ grok, request, label: prompt, waitMs }, context)
    },
  })
}

export function grokVideo(app: FastifyInstance, configured?: string): Tool {
  const start = addRunKind(app.gangway, {
    tool: 'grok_video',
    timeoutMs: TIME_LIMIT_MS,
    resultOf: (outcome, { program }, context) =>
      withLink(app, fileOf(outcome, 'video', program), context),
  })
  return defineTool({
    name: 'grok_video',
    title: 'Make a video',
    description:
      'Makes a short video with Grok Imagine, from text or an image. It takes minutes: get_job then gives its path and a link.',
    effect: 'control',
    input: Type.Object({
      prompt: Prompt,
      image: Type.Optional(Type.String({ description: 'Path of the first frame.' })),
      durationSeconds: Type.Optional(Type.Enum([6, 10], { type: 'integer' })),
      resolution: Type.Optional(Type.Enum(['480p', '720p'])),
      aspectRatio: AspectRatio,
      waitMs: waitOf(0),
    }),
    output: Made,
    async run(input, context) {
      const { computer } = context
      if (input.image) refuseNewShape(input.aspectRatio)
      const image = input.image ? await checkImage(computer, input.image) : undefined
      const grok = await findGrok(computer, configured)
      const request = videoRequest({ ...input, image })
      return start({ grok, request, label: input.prompt, waitMs: input.waitMs }, context)
    },
  })
}

/** Imagine would ignore the ratio, and charge for a shape that was not asked for. */
function refuseNewShape(aspectRatio = 'auto'): void {
  if (aspectRatio === 'auto') return
  const problem = 'What is made from one image keeps the shape of that image.'
  throw new GangwayError('INVALID_ARGUMENTS', problem, 'Leave out aspectRatio, or crop it first.')
}

async function attachPreview(path: string, { computer, attachImage }: ToolContext): Promise<void> {
  const { data } = await computer.files.read(path, { maxBytes: MAX_IMAGE_BYTES })
  const preview = await previewImage(data)
  if (!preview) {
    const problem = `Grok saved ${path}, but it is not an image that can be shown.`
    throw new GangwayError('GROK_NO_MEDIA', problem, 'Look at the file, or call again.')
  }
  attachImage(preview.data, preview.mimeType)
}

/** The file is made and paid for, so a link that cannot be had does not fail the call. */
async function withLink(
  app: FastifyInstance,
  path: string,
  context: ToolContext,
): Promise<{ path: string; note?: string } & Partial<SharedFile>> {
  if (!app.shareFile) return { path, note: 'There is no link, which needs the tools-shell plugin.' }
  try {
    const { url, expiresAt } = await app.shareFile(path, context)
    return { path, url, expiresAt }
  } catch (error) {
    if (!(error instanceof GangwayError)) throw error
    return { path, note: `There is no link. ${error.message}` }
  }
}
