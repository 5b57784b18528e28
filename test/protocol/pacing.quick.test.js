import t from 'tap'
import { Pacer } from '#protocol/pacing.js'

const KIB = 1024

/** Sends 4 MiB over a link with no queue, as messages of one size, and gives the widest window that they had. */
async function widestWindow(messageBytes) {
  const pacer = new Pacer({ ping: (answered) => setImmediate(answered, null, 1) })
  let widest = 0
  const send = async () => {
    for (let left = messageBytes; left > 0;) {
      left -= await pacer.take(left, messageBytes)
      widest = Math.max(widest, pacer.window)
    }
  }
  await Promise.all(Array.from({ length: (4096 * KIB) / messageBytes }, send))
  return widest
}

t.test('a large file widens the window on a quick link', async (t) => {
  t.ok((await widestWindow(4096 * KIB)) > 256 * KIB)
})

t.test('many pages of text leave no wide window for the next file to inherit', async (t) => {
  t.equal(await widestWindow(32 * KIB), 64 * KIB)
})
