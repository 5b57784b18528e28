// Chromium at the size of a phone, and nginx with the example config.
// To look at the pages, set SCREENSHOTS to a folder.
import { randomBytes } from 'node:crypto'
import * as fs from 'node:fs'
import { join } from 'node:path'
import axe from 'axe-core'
import { chromium } from 'playwright-core'
import t from 'tap'
import { TestGateway } from '#fixtures/gateway.js'
import { startNginx } from '#fixtures/nginx.js'
import { PATH, run, scratchFolder, until } from '#fixtures/processes.js'

const gateway = new TestGateway(t)
await gateway.configure()
const nginx = await startNginx(t, gateway.port)
await gateway.configure({ config: { publicUrl: nginx.origin } })
await gateway.start()

const phone = scratchFolder(t)
const at = (...names) => join(gateway.home, ...names)
const share = async (path, more) => (await gateway.call('share_file', { path, ...more })).url
const ask = async (path) => (await gateway.call('request_file', { path })).url
const ffmpeg = (options, output) => run(['ffmpeg', '-f', 'lavfi', ...options.split(' '), output])

const browser = await chromium.launch({
  executablePath: '/usr/bin/chromium',
  env: { PATH, HOME: phone },
  args: ['--no-proxy-server', '--host-resolver-rules=MAP localhost 127.0.0.1,MAP * ~NOTFOUND'],
})
t.teardown(() => browser.close())
const page = await browser.newPage({
  viewport: { width: 375, height: 667 },
  deviceScaleFactor: 2,
  isMobile: true,
  hasTouch: true,
  ignoreHTTPSErrors: true,
})

/** In light and dark, the page must fit the screen and pass axe's checks. */
async function inspect(t, name) {
  await page.evaluate(axe.source)
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme })
    const { violations } = await page.evaluate('axe.run()')
    t.same(
      violations.map(({ id }) => id),
      [],
      `${name}, ${colorScheme}`,
    )
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) })
  }
  t.equal(await page.evaluate('document.documentElement.scrollWidth'), 375)
}

t.test('a photo is uploaded, under another name if its own is taken', async (t) => {
  const photo = join(phone, 'image.jpg')
  await ffmpeg('-i gradients=size=1200x900:seed=3 -frames:v 1', photo)
  fs.appendFileSync(photo, randomBytes(12_000_000)) // Past nginx's limit for other requests.
  fs.mkdirSync(at('<b>photos'))
  fs.writeFileSync(at('<b>photos/image.jpg'), 'earlier')
  const url = await ask('<b>photos')
  await page.goto(url)
  await page.getByText('It goes into <b>photos').waitFor()
  await inspect(t, 'empty')

  await page.getByLabel('Choose a photo or file').setInputFiles(photo)
  await page.locator('img').waitFor()
  const send = page.getByRole('button', { name: 'Send' })
  await send.tap()
  await page.getByRole('alert').getByText('already has something named image.jpg').waitFor()
  await inspect(t, 'taken')

  const network = await page.context().newCDPSession(page)
  const limitUploads = (uploadThroughput) =>
    network.send('Network.emulateNetworkConditions', {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    })
  await network.send('Network.enable')
  await limitUploads(200_000)
  await page.getByLabel('Save as').fill('whiteboard.jpg')
  await send.tap()
  await until(() => page.getByRole('progressbar').evaluate(({ value }) => value > 0.01))
  await inspect(t, 'sending')
  await page.getByRole('button', { name: 'Cancel' }).tap()
  await until(() => gateway.audit().at(-1).outcome === 'CANCELLED')
  await until(() => fs.readdirSync(at('<b>photos')).length === 1)

  await limitUploads(-1)
  await send.tap()
  await page.getByRole('heading', { name: 'Sent to “bots”' }).waitFor()
  t.ok(fs.readFileSync(at('<b>photos/whiteboard.jpg')).equals(fs.readFileSync(photo)))
  await inspect(t, 'sent')

  await page.reload()
  await page.getByRole('heading', { name: 'This link no longer works' }).waitFor()
  await inspect(t, 'used')
  t.match(nginx.accessLog(), 'PUT "/files/-" 201')
  t.notMatch(nginx.accessLog(), url.split('/')[4])
})

t.test('a shared video plays, and seeks', async (t) => {
  // The index of such a file is at its end, so it cannot even start without a range.
  const options =
    '-i testsrc=duration=60:size=320x240:rate=10 -preset ultrafast -g 10 -pix_fmt yuv420p'
  await ffmpeg(
    `${options} -b:v 3M -minrate 3M -maxrate 3M -bufsize 1M -x264-params nal-hrd=cbr`,
    at('clip.mp4'),
  )
  await page.goto(await share('clip.mp4'))
  const video = page.locator('video')
  await video.evaluate((each) => void each.play())
  await until(() => video.evaluate(({ currentTime }) => currentTime > 0), 'it to play')
  await video.evaluate((each) => (each.currentTime = 50))
  const isPast = ({ currentTime, seeking }) => currentTime > 50.2 && !seeking
  await until(() => video.evaluate(isPast), 'it to play on from 50 s', 30_000)
  await page.goto('about:blank')
  const isRange = (entry) => /bytes=[1-9]/.test(entry.arguments)
  t.ok(await until(() => gateway.audit().some(isRange)))
})

t.test('an image and a text are shown, but HTML, SVG and scripts are only saved', async (t) => {
  fs.copyFileSync(join(phone, 'image.jpg'), at('image.jpg'))
  await page.goto(await share('image.jpg'))
  t.equal(await page.locator('img').evaluate(({ naturalWidth }) => naturalWidth), 1200)

  const script = 'localStorage.ran = 1'
  const markup = `<svg xmlns="http://www.w3.org/2000/svg"><script>${script}</script></svg>`
  for (const name of ['a.txt', 'a.png']) {
    fs.writeFileSync(at(name), markup)
    await page.goto(await share(name))
  }
  await page.goto(await ask('unused'))
  for (const name of ['a.html', 'a.svg', 'a.xhtml', 'a.xml', 'a.js', 'no-ending']) {
    fs.writeFileSync(at(name), name === 'a.js' ? script : markup)
    const url = await share(name)
    const saved = page.waitForEvent('download')
    await page.evaluate(`location.href = ${JSON.stringify(url)}`)
    t.equal((await saved).suggestedFilename(), name)
    t.equal((await nginx.fetch(url)).headers.get('content-type'), 'application/octet-stream')
  }
  t.equal(await page.evaluate('localStorage.length'), 0)
})
