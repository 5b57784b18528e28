import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { findColour, imageIn, showPage, startDisplay } from '#fixtures/display.js'
import { startGateway } from '#fixtures/gateway.js'
import { PATH, scratchFolder, until } from '#fixtures/processes.js'

t.setTimeout(300_000)

// An xdotool that notes what a process list would show of it and of its parent.
// It can also freeze the browser for just as long as it runs.
const home = scratchFolder(t)
const spy = `#!/bin/sh
cat /proc/$$/cmdline /proc/$$/environ /proc/$PPID/cmdline >> ~/processes
PATH=${PATH}
[ -e ~/freeze ] || exec xdotool "$@"
kill -STOP "$(cat ~/freeze)" && xdotool "$@" && rm ~/freeze`
writeFileSync(join(home, 'xdotool'), spy, { mode: 0o755 })
writeFileSync(join(home, '.profile'), 'PATH=$HOME:$PATH\n')

const display = await startDisplay(t, { width: 2560, height: 1440 })
const [gateway, { reports, browser }] = await Promise.all([
  startGateway(t, { home, plugins: { 'tools-desktop': { display: display.name } } }),
  showPage(t, display, readFileSync(join(import.meta.dirname, 'shop.html'), 'utf8')),
])
const [GREEN, YELLOW, BLUE, CYAN, MAGENTA] = [
  [0, 200, 0],
  [255, 255, 0],
  [0, 0, 255],
  [0, 255, 255],
  [255, 0, 255],
]
const BLANK = { x: 700, y: 500 }

const find = (colour) =>
  until(async () => findColour(imageIn(await gateway.raw('desktop_screenshot')), colour))
const send = (tool, input) => gateway.call(`desktop_${tool}`, { screenshot: false, ...input })
const typed = () => reports.findLast((report) => 'value' in report)?.value

/** What the page reports of an action. A middle click at the end marks that all has arrived. */
async function eventsOf(action) {
  const from = reports.length
  await action()
  await display.run('xdotool', 'mousemove', '7', '7', 'click', '2')
  await until(() => reports.slice(from).some(({ type, x }) => type === 'mouseup' && x === 7))
  return reports.slice(from).filter(({ x }) => x !== 7)
}

/** What the field holds once `action` has typed over it. */
async function fieldAfter(action) {
  await eventsOf(async () => {
    await send('click', await find(YELLOW))
    await send('key', { keys: 'ctrl+A Delete' })
    await action()
  })
  return typed()
}

t.test('a click at a mark in the image hits it, as the first call after a restart', async (t) => {
  const button = await find(GREEN)
  await gateway.restart()
  t.has(await gateway.call('desktop_click', button), { sent: true, screenWidth: 2560 })
  t.ok(await until(() => reports.some(({ accepted }) => accepted)))
})

t.test('each button, a double click and the wheel reach the page', async (t) => {
  const of = async (type, input) =>
    (await eventsOf(() => send('click', { ...BLANK, ...input }))).filter((e) => e.type === type)
  t.has(await of('mousedown', {}), [{ button: 0, x: 1329, y: 949 }])
  t.has(await of('mousedown', { button: 'middle' }), [{ button: 1 }])
  t.has(await of('mousedown', { button: 'right' }), [{ button: 2 }])
  t.equal((await of('dblclick', { count: 2 })).length, 1)
  for (const [button, distance] of [
    ['wheel_down', 360],
    ['wheel_up', -360],
  ]) {
    const from = reports.length
    await send('click', { ...BLANK, button, count: 3 })
    await until(() => reports.slice(from).reduce((sum, e) => sum + (e.deltaY ?? 0), 0) === distance)
  }
})

t.test('a drag presses at one point and lets go at the other', async (t) => {
  const events = await eventsOf(() => send('click', { ...BLANK, dragTo: { x: 900, y: 600 } }))
  t.has(events, [
    { type: 'mousedown', x: 1329, y: 949 },
    { type: 'mouseup', x: 1708, y: 1139 },
  ])
})

t.test('keys go by the names that models use', async (t) => {
  const keys = 'Enter Return Esc ctrl+L PageDown page_up ArrowLeft ctrl+shift+k A F2 ctrl++ é'
  await send('click', BLANK)
  const events = await eventsOf(() => gateway.call('desktop_key', { keys, screenshot: false }))
  const presses = events
    .filter(({ type, key }) => type === 'keydown' && !['Control', 'Shift'].includes(key))
    .map(({ key, ctrlKey }) => `${ctrlKey ? '^' : ''}${key}`)
  t.equal(presses.join(' '), 'Enter Enter Escape ^l PageDown PageUp ArrowLeft ^K A F2 ^+ é')
})

const range = (from, length) =>
  Array.from({ length }, (_, index) => String.fromCodePoint(from + index)).join('')

t.test('any text arrives exactly, with no locale set', async (t) => {
  const text = `-n É ß 测试 😀\n$HOME $1 ${range(0x20, 95)}${range(0xa0, 96)}${range(0x4e00, 60)} Ω e\u0301`
  t.equal(await fieldAfter(() => send('type', { text })), text)
  t.equal(await fieldAfter(() => send('type', { text: 'one\r\ntwo' })), 'one\ntwo')
})

t.test('text arrives exactly in a browser that freezes while it is typed', async (t) => {
  const text = range(0x3042, 40)
  const value = await fieldAfter(async () => {
    writeFileSync(join(home, 'freeze'), String(browser.pid))
    const typing = send('type', { text })
    await until(() => !existsSync(join(home, 'freeze')))
    browser.kill('SIGCONT')
    await typing
  })
  t.equal(value, text)
})

t.test('a browser that stays frozen is reported, with how much was sent', async (t) => {
  const text = range(0x3042, 40)
  writeFileSync(join(home, 'freeze'), String(browser.pid))
  const during = await gateway.fail('desktop_type', { text })
  const before = await gateway.fail('desktop_type', { text })
  browser.kill('SIGCONT')
  t.match(during, /^OUTCOME_UNKNOWN: The first [1-9]\d* of 40 keys were sent, but the window/)
  t.match(before, /^TIMED_OUT: The first 0 of 40 keys were sent, and no more/)
})

t.test(
  'Caps Lock and another layout change nothing, and the layout is left as it was',
  async (t) => {
    const text = 'Zebra yak @ {ü} É 测'
    const layout = () => display.run('xkbcomp', '-w', '0', display.name, '-')
    await display.run('setxkbmap', 'de')
    const value = await fieldAfter(async () => {
      await send('key', { keys: 'CapsLock' })
      await send('type', { text })
      await send('key', { keys: 'CapsLock' })
    })
    t.equal(value, text)
    t.match(await layout(), /udiaeresis/)
    t.notMatch(await layout(), /U6D4B/)
    await display.run('setxkbmap', 'us')
  },
)

t.test('typed text shows in no process list', async (t) => {
  writeFileSync(join(home, 'processes'), '')
  t.equal(await fieldAfter(() => send('type', { text: 'quokka' })), 'quokka')
  const seen = readFileSync(join(home, 'processes'), 'latin1')
  t.ok(seen.includes('xdotool\0-\0'))
  t.notMatch(seen, /quokka|0x71\W0x75|113\W+117/)
})

t.test('actions on one display never interleave, however it is spelt', async (t) => {
  const names = [display.name, `${display.name}.0`, String(display.number)]
  const type = (name, index) => send('type', { display: name, text: 'abc'[index].repeat(60) })
  t.match(await fieldAfter(() => Promise.all(names.map(type))), /^(?:(.)\1{59}){3}$/)
})

t.test('bad input is refused before any of it is sent', async (t) => {
  const refusals = [
    ['click', { x: 1349, y: 10 }, /off the screen.*1349×759/],
    ['click', { x: 10, y: -1 }, /off the screen/],
    ['click', { ...BLANK, dragTo: { x: 10, y: 759 } }, /off the screen/],
    ['click', { ...BLANK, button: 'wheel_up', dragTo: BLANK }, /A drag is one press/],
    ['key', { keys: 'a Entr' }, /"Entr" is not a key.*Did you mean "Enter"/],
    ['key', { keys: 'a exec touch x' }, /"exec" is not a key/],
    ['key', { keys: 'a --window' }, /is not a key/],
    ['key', { keys: 'a '.repeat(201) }, /over 200/],
    ['type', { text: 'a'.repeat(5001) }, /5000/],
    ['type', { text: 'a\u001b' }, /U\+001B cannot be typed/],
    ['type', { text: 'a', display: '127.0.0.1:0x' }, /display/],
  ]
  await eventsOf(() => send('click', BLANK))
  const events = await eventsOf(async () => {
    for (const [tool, input, reason] of refusals) {
      const failure = await gateway.fail(`desktop_${tool}`, input)
      t.match(failure, /^INVALID_ARGUMENTS/)
      t.match(failure, reason)
    }
  })
  t.same(events, [])
})

t.test('the screenshot after an action waits for the screen to settle', async (t) => {
  // On an overloaded machine the browser can stall for as long as counts as still.
  const atTheEnd = await until(async () => {
    const result = await gateway.raw('desktop_click', await find(BLUE))
    const hasEnded = await findColour(imageIn(result), MAGENTA)
    if (hasEnded && result.structuredContent.settled) return result
    await send('click', await find(MAGENTA))
  }, 'a screenshot of the end of the animation')
  t.notOk(await findColour(imageIn(atTheEnd), BLUE))
})

t.test('a screen that never settles is shown as it is', async (t) => {
  await send('click', await find(CYAN))
  const result = await until(async () => {
    const attempt = await gateway.raw('desktop_click', BLANK)
    return attempt.structuredContent.settled === false && attempt
  })
  t.ok(await findColour(imageIn(result), CYAN))
})
