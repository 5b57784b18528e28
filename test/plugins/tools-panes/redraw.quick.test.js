import t from 'tap'
import { closingOf, lookForDialog } from '#plugins/tools-panes/screen/redraw.js'

const asking = (subject, context, items = [{ label: 'Yes' }]) => ({
  state: 'blocked',
  dialog: { subject, context, items },
})
const ASKED = asking('rm', 'above')
const UNDER_NEW_TEXT = asking('rm', 'a banner')
const NEXT = asking('ls', 'above')
const CLEARED = { state: 'unknown' }
const CLEARED_UNDER_TITLE = asking('', '', [])
const WORKING = { state: 'working' }

/** The time of the first look that counts as closed. `looks` maps times to readings. */
function closedAt(looks) {
  const hasClosed = closingOf(ASKED.dialog)
  return Object.keys(looks)
    .map(Number)
    .find((at) => hasClosed(looks[at], at))
}

t.test('a dialog has closed as soon as the agent moves on', async (t) => {
  t.equal(closedAt({ 0: ASKED, 40: WORKING }), 40)
})

t.test('a redraw that comes back to the same dialog is no closing', async (t) => {
  for (const frame of [CLEARED, CLEARED_UNDER_TITLE, UNDER_NEW_TEXT]) {
    t.equal(closedAt({ 0: frame, 1500: frame, 1600: ASKED, 7000: ASKED, 8000: frame }), undefined)
  }
  t.equal(closedAt({ 0: NEXT, 100: ASKED, 500: NEXT }), undefined, 'nor is a part of the dialog')
})

t.test('another screen counts once it has lasted', async (t) => {
  t.equal(closedAt({ 0: NEXT, 300: NEXT, 500: NEXT }), 500)
  const again = { 500: UNDER_NEW_TEXT, 2200: UNDER_NEW_TEXT, 2600: UNDER_NEW_TEXT }
  t.equal(closedAt({ 0: CLEARED, ...again }), 2600)
})

t.test('a dialog is looked for past a redraw, but not past the agent’s work', async (t) => {
  const find = (...readings) =>
    lookForDialog(
      async () => ({ reading: readings.shift() ?? CLEARED }),
      ({ reading }) => reading === ASKED,
    )
  t.same(await find(CLEARED, CLEARED_UNDER_TITLE, ASKED), { reading: ASKED })
  t.equal(await find(WORKING, ASKED), undefined)
  t.equal(await find(), undefined, 'and not for ever')
})
