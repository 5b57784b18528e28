// Makes docs/board.png, the picture in the README, from `gangway demo`: the board on a desktop in the
// light, and on a phone in the dark. It needs Chromium, and looks best with the Inter font installed.
import sharp from 'sharp'
import { follow, newPage, shown, signIn, startBrowser, startDemo } from '#fixtures/board.js'

const SCALE = 1.5
const HEIGHT = 800

const teardowns = []
const owner = { teardown: (step) => teardowns.unshift(step) }
try {
  const [demo, browser] = await Promise.all([startDemo(owner, '--json'), startBrowser(owner)])
  const page = await newPage(browser, { deviceScaleFactor: SCALE })
  await signIn(page, JSON.parse(demo.printed).board)

  const picture = async (width, colorScheme, text) => {
    await page.setViewportSize({ width, height: HEIGHT })
    await page.emulateMedia({ colorScheme })
    await shown(page, text)
    await page.getByRole('button', { name: 'No', exact: true, disabled: false }).waitFor()
    if (width < HEIGHT) await page.evaluate('scrollTo(0, document.body.scrollHeight)')
    await page.mouse.move(0, 0)
    return `<img width="${width}" src="data:image/png;base64,${(await page.screenshot()).toString('base64')}">`
  }
  const desktop = await picture(1120, 'light', 'Shall I renew it')
  await follow(page, /^Sample Checkout/)
  const phone = await picture(380, 'dark', 'Here is the plan')

  const sheet = await newPage(browser, {
    deviceScaleFactor: SCALE,
    viewport: { width: 1600, height: 900 },
  })
  await sheet.setContent(`<style>
    div { display: inline-flex; gap: 24px }
    img { border: 1px solid #8886; border-radius: 14px }
  </style><div>${desktop}${phone}</div>`)
  await sharp(await sheet.locator('div').screenshot({ omitBackground: true }))
    .png({ palette: true, dither: 0, effort: 10 })
    .toFile('docs/board.png')
} finally {
  for (const step of teardowns) await step()
}
