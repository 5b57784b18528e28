import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import {
  findColour,
  imageIn,
  showPage,
  startDisplay,
  unusedDisplayNumber,
} from '#fixtures/display.js'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder, until } from '#fixtures/processes.js'
import { claude, sessionId } from '#fixtures/session-logs.js'

t.setTimeout(300_000)

const TOKEN = 'display-token-7f3a'
const home = scratchFolder(t)
const [shopping, other] = await Promise.all([startDisplay(t), startDisplay(t)])
const idOf = (name) =>
  `${Buffer.from(name).toString('hex').padEnd(8, '0').slice(0, 8)}-0000-4000-8000-000000000000`
for (const name of ['Shopper', 'Writer', 'Sleeper', 'Newcomer']) {
  const folder = join(home, 'agent-data/agents', idOf(name))
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'profile.json'), JSON.stringify({ name }))
}
const mapFile = join(home, '.sand-window-assignments.json')
const assignments = {
  [idOf('Shopper')]: shopping.number,
  [idOf('Writer')]: other.number,
  [idOf('Sleeper')]: unusedDisplayNumber(),
}
const writeMap = (more) =>
  writeFileSync(
    mapFile,
    JSON.stringify({
      assignments: { ...assignments, ...more },
      tokens: { [idOf('Shopper')]: TOKEN },
    }),
  )
writeMap()

const page = readFileSync(join(import.meta.dirname, 'shop.html'), 'utf8')
const [gateway, shop, bystander] = await Promise.all([
  startGateway(t, {
    via: 'tunnel',
    home,
    // The default is another Bot's screen, which a call that names an agent must never fall back to.
    plugins: {
      'tools-desktop': { display: other.name },
      'tools-agents': null,
      'tools-shell': null,
    },
  }),
  showPage(t, shopping, page),
  showPage(t, other, page),
])

t.test('through the tunnel, a Bot’s consent dialog is accepted and its field filled', async (t) => {
  const agent = 'shopper'
  const pointer = await other.run('xdotool', 'getmouselocation')
  const find = (colour) =>
    until(async () =>
      findColour(imageIn(await gateway.raw('desktop_screenshot', { agent })), colour),
    )

  const clicked = await gateway.call('desktop_click', { agent, ...(await find([0, 200, 0])) })
  t.match(clicked, { computer: 'bots', display: shopping.name, activeWindow: 'Café shop 测试' })
  await gateway.call('desktop_click', { agent, ...(await find([255, 255, 0])) })
  await gateway.call('desktop_type', { agent, text: '-n É ß 测试 😀' })

  await until(() => shop.reports.some(({ value }) => value === '-n É ß 测试 😀'))
  t.ok(shop.reports.some(({ accepted }) => accepted))
  t.same(bystander.reports, [])
  t.equal(await other.run('xdotool', 'getmouselocation'), pointer)
})

t.test('the start of a name is enough to look, but not to act', async (t) => {
  t.has(await gateway.call('desktop_screenshot', { agent: 'Shop' }), { display: shopping.name })
  t.match(await gateway.fail('desktop_key', { agent: 'Shop', keys: 'Esc' }), /Shopper/)
})

t.test('a Bot with no running display is an error, never another Bot’s screen', async (t) => {
  const look = (input) => gateway.fail('desktop_screenshot', input)
  t.match(await look({ agent: 'Sleeper' }), /^NO_DISPLAY: Sleeper’s display, :\d+, is not running/)
  t.match(await look({ agent: 'Newcomer' }), /^NO_DISPLAY: Newcomer has no display/)
  t.match(await look({ agent: 'Shopper', display: other.name }), /^INVALID_ARGUMENTS/)
  writeMap({ [idOf('Newcomer')]: other.number })
  t.match(await look({ agent: 'Newcomer' }), /^DISPLAY_AMBIGUOUS/)
  writeMap()
})

t.test('a token for the desktop alone names Bots, and learns of no other agent', async (t) => {
  claude.write(join(home, '.claude'), sessionId(1), [claude.line('user', 1, 'Sell the mill')])
  t.match(
    await gateway.fail('desktop_screenshot', { agent: 'Sell the' }),
    /^NO_DISPLAY: Sell the mill/,
  )
  const client = await gateway.connect(gateway.mint({ plugins: ['tools-desktop'] }))
  t.has(await client.call('desktop_screenshot', { agent: 'Shopper' }), { display: shopping.name })
  for (const agent of ['Sell the', sessionId(1), 'nobody']) {
    const refusal = await client.fail('desktop_screenshot', { agent })
    t.match(refusal, /NOT_FOUND/)
    t.notMatch(refusal, 'mill')
  }
})

t.test('a map that is empty for a moment is read again', async (t) => {
  writeFileSync(mapFile, '')
  const looking = gateway.call('desktop_screenshot', { agent: 'Shopper' })
  setTimeout(writeMap, 300)
  t.has(await looking, { display: shopping.name })
})

t.test('the map’s tokens reach no result and no log', async (t) => {
  const results = [await gateway.raw('desktop_screenshot', { agent: 'Shopper' })]
  writeFileSync(mapFile, `{"tokens":{"a":${TOKEN}`)
  results.push(await gateway.raw('status'))
  results.push(await gateway.fail('desktop_screenshot', { agent: 'Shopper' }))
  t.match(results.at(-1), /^NO_DISPLAY.*cannot be read/)
  t.notMatch(JSON.stringify([results, gateway.audit()]) + gateway.log, TOKEN)
  t.match(await gateway.fail('read_file', { path: mapFile }), /^FORBIDDEN/)
  t.match(await gateway.fail('read_file', { path: '/tmp/sand-test-tokens.d/3' }), /^FORBIDDEN/)
})
