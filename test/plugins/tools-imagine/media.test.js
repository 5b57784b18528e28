import '#fixtures/only-loopback.js'
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import sharp from 'sharp'
import t from 'tap'
import { startGateway } from '#fixtures/gateway.js'
import { hold, startGrok } from '#fixtures/grok.js'
import { CLIP, noisyPng, obedientModel, sentTo, serveImagine } from '#fixtures/imagine.js'

const GENERATE = '/v1/images/generations'
const ANIMATE = '/v1/videos/generations'

const { xai, home } = await startGrok(t)
const gateway = await startGateway(t, {
  home,
  via: 'tunnel',
  plugins: { 'tools-imagine': null, 'tools-shell': null },
  computer: { denyRead: ['~/private'] },
})
const small = await noisyPng(64)
const photo = join(home, 'my "photo" @home $(touch x).png')
writeFileSync(photo, small)

const imageIn = (result) => result.content.find(({ type }) => type === 'image')
const download = async (url) => Buffer.from(await (await fetch(url)).arrayBuffer())
const noImage = (input) => gateway.fail('grok_image', { prompt: 'A cat', ...input })

t.beforeEach(() => serveImagine(xai, small))

t.test('an image comes with a small preview, and the full file’s path and link', async (t) => {
  const large = await noisyPng(1024)
  serveImagine(xai, large)
  const prompt = '/imagine a "cat" @home\nin the rain 😀'
  const result = await gateway.raw('grok_image', { prompt, aspectRatio: '16:9' })
  const { job, state, path, url, sessionId } = result.structuredContent
  t.equal(state, 'done')
  t.match(path, '%2F', 'the path is not decoded')
  t.ok(readFileSync(path).equals(large))
  t.ok(large.equals(await download(url)))
  t.has(sentTo(xai, GENERATE), [{ prompt, aspect_ratio: '16:9' }])
  t.same(xai.turns[0].tools, ['image_gen'])

  const preview = Buffer.from(imageIn(result).data, 'base64')
  t.ok(preview.length < 120_000)
  t.equal((await sharp(preview).metadata()).format, 'jpeg')

  const again = await gateway.raw('get_job', { job })
  t.match(again.structuredContent.result, { job, state, path, sessionId, url: '/files/' })
  t.ok(imageIn(again).data === imageIn(result).data)
})

t.test("an edit sends the caller's image, and its preview is typed by its bytes", async (t) => {
  const images = [photo.replace(home, '~')]
  const result = await gateway.raw('grok_image', { prompt: 'Add a hat', images })
  t.match(result.structuredContent, { state: 'done', path: /\.jpg$/ })
  t.equal(imageIn(result).mimeType, 'image/png')
  t.match(JSON.stringify(sentTo(xai, '/v1/images/edits')), small.toString('base64'))
  t.same(sentTo(xai, GENERATE), [])
})

t.test(
  'an input that is missing, secret or no image is refused before the CLI starts',
  async (t) => {
    mkdirSync(join(home, 'private'))
    writeFileSync(join(home, 'private/passport.png'), small)
    symlinkSync(join(home, 'private/passport.png'), join(home, 'link.png'))
    writeFileSync(join(home, 'words.png'), 'Not a picture')
    for (const [image, expected] of [
      ['missing.png', /^NOT_FOUND: /],
      ['private/passport.png', /^FORBIDDEN: /],
      ['link.png', /^FORBIDDEN: /],
      ['words.png', /^INVALID_ARGUMENTS: .* is not a PNG/],
    ]) {
      t.match(await noImage({ images: [photo, image] }), expected)
      t.match(await gateway.fail('grok_video', { prompt: 'Move', image }), expected)
    }
    t.same(xai.requests, [])
  },
)

t.test('an aspect ratio that Imagine would ignore is refused', async (t) => {
  const expected = /^INVALID_ARGUMENTS: .*Leave out aspectRatio/
  t.match(await noImage({ images: [photo], aspectRatio: '1:1' }), expected)
  const video = { prompt: 'Move', image: photo, aspectRatio: '1:1' }
  t.match(await gateway.fail('grok_video', video), expected)
  t.match(
    await gateway.call('grok_image', { prompt: 'Hat', images: [photo], aspectRatio: 'auto' }),
    {
      state: 'done',
    },
  )
})

t.test('an image that was saved counts, though the CLI then exits with an error', async (t) => {
  const fumble = { call: 'image_gen', input: { prompt: null } }
  xai.model = (turn) => (turn.results.length === 0 ? obedientModel(turn) : fumble)
  t.match(await gateway.call('grok_image', { prompt: 'A cat' }), { state: 'done', path: '1.jpg' })
  t.equal(xai.turns.length, 2, 'it ran out of turns')
})

for (const [what, status, body, expected] of [
  ['moderated', 400, { code: 'imagine:content-moderated' }, /^GROK_MODERATED: /],
  ['rate limited', 429, { error: 'Slow down' }, /^RATE_LIMITED: /],
  ['out of quota', 402, { error: 'usage balance exhausted' }, /^GROK_QUOTA_SPENT: /],
]) {
  t.test(`an image that is ${what} fails, though the CLI exits with 0`, async (t) => {
    xai.routes[`POST ${GENERATE}`] = () => ({ status, body })
    t.match(await noImage(), expected)
  })
}

t.test('a model that only talks has made no image', async (t) => {
  xai.model = () => 'Here it is: /tmp/cat.jpg'
  t.match(await noImage(), /^GROK_NO_MEDIA: Grok made no image. It said: “Here it is/)
})

t.test('a file that is no picture is not passed off as one', async (t) => {
  serveImagine(xai, Buffer.from('<html>'))
  t.match(await noImage(), /^GROK_NO_MEDIA: .*1\.jpg.* is not an image/)
})

t.test('a video starts from an image', async (t) => {
  const input = { prompt: 'Wave', image: photo, durationSeconds: 10, resolution: '720p' }
  const { state, path, url } = await gateway.call('grok_video', { ...input, waitMs: 50_000 })
  t.equal(state, 'done')
  t.same(readFileSync(path), CLIP)
  t.same(await download(url), CLIP)
  t.has(sentTo(xai, ANIMATE), [{ prompt: 'Wave', duration: 10, resolution: '720p' }])
  t.same(sentTo(xai, GENERATE), [])
})

t.test('a moderated video is a failed job, though its first frame was made', async (t) => {
  xai.routes['GET /v1/videos/x'] = () => ({ status: 'done', video: { url: '' } })
  const { job } = await gateway.call('grok_video', { prompt: 'Something lurid' })
  const ended = await gateway.call('get_job', { job, waitMs: 50_000 })
  t.match(ended, { state: 'failed', error: /^GROK_MODERATED: /, result: undefined })
})

t.test('a video started from text before the gateway is killed is collected after', async (t) => {
  const held = hold()
  xai.routes[`POST ${ANIMATE}`] = held.wait
  const { job, state } = await gateway.call('grok_video', { prompt: 'Waves', aspectRatio: '9:16' })
  t.equal(state, 'running')
  await held.reached
  await gateway.stop('SIGKILL')
  held.release({ request_id: 'x' })
  await gateway.start()
  await gateway.keeper('ensure')
  await gateway.untilOnline()

  const { result, progress } = await gateway.call('get_job', { job, waitMs: 50_000, brief: false })
  t.match(result, { job, state: 'done', path: /\.mp4$/ })
  t.same(readFileSync(result.path), CLIP)
  t.match(progress, /Using image_gen.*Using image_to_video/s)
  t.has(sentTo(xai, GENERATE), [{ prompt: 'Waves', aspect_ratio: '9:16' }])
  t.equal(sentTo(xai, ANIMATE).length, 1)
})
