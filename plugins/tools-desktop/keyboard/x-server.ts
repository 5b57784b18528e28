// What typing needs from the X server, and xdotool has no command for.
import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import pTimeout from 'p-timeout'
import { eventMask, type Callback, type Display } from 'x11'

const POINTER_ROOT = 1
const PING_AGAIN_MS = 500
/** A window that does not support pings, such as xterm's, is simply given this long. */
const BLIND_WAIT_MS = 250

function request<Reply>(send: (done: Callback<Reply>) => void): Promise<Reply> {
  return new Promise((resolve, reject) =>
    send((error, reply) => {
      if (error) reject(error)
      else resolve(reply)
      return true
    }),
  )
}

/** A window can close at any moment, so a failed request about one just has no reply. */
function aboutWindow<Reply>(send: (done: Callback<Reply>) => void): Promise<Reply | undefined> {
  return request(send).catch(() => undefined)
}

/** The keysyms on each keycode. */
export async function keyboardMap(x: Display): Promise<Map<number, number[]>> {
  const count = x.max_keycode - x.min_keycode + 1
  const rows = await request<number[][]>((done) =>
    x.client.GetKeyboardMapping(x.min_keycode, count, done),
  )
  return new Map(rows.map((keysyms, index) => [x.min_keycode + index, keysyms]))
}

/** Binds both the plain and the shifted level, or X would make the plain one a small letter. */
export function bindKey(x: Display, keycode: number, keysym: number): Promise<undefined> {
  return request((done) => x.client.ChangeKeyboardMapping(keycode, 2, [keysym, keysym], done))
}

/**
 * Waits until the window with the keyboard has read all that was sent to it. A window reads its events
 * in order, so its answer to `_NET_WM_PING` is the proof. False if none comes in time.
 */
export async function windowCatchesUp(x: Display, withinMs: number): Promise<boolean> {
  const deadline = performance.now() + withinMs
  const atom = (name: string) => request<number>((done) => x.client.InternAtom(false, name, done))
  const [protocols, ping] = await Promise.all([atom('WM_PROTOCOLS'), atom('_NET_WM_PING')])
  const stamp = randomInt(1, 2 ** 31)
  const answered = new Promise<true>((resolve) => {
    x.client.removeAllListeners('event').on('event', (event: { name: string; data?: number[] }) => {
      if (event.name === 'ClientMessage' && event.data?.[1] === stamp) resolve(true)
    })
  })
  // Windows send their answers to the root window.
  x.client.ChangeWindowAttributes(x.screen[0].root, { eventMask: eventMask.SubstructureNotify })

  // The window is looked for each time, because the keys may have closed it.
  while (performance.now() < deadline) {
    let window = await keyboardWindow(x)
    while (window && !(await atomsOf(x, window, protocols)).includes(ping)) {
      window = await parentOf(x, window)
    }
    if (!window) return sleep(BLIND_WAIT_MS, true)
    const data = [ping, stamp, window]
    const event = { name: 'ClientMessage', format: 32, wid: window, message_type: protocols, data }
    await aboutWindow((done) => x.client.SendEvent(window, 0, 0, event, done))
    if (await pTimeout(answered, { milliseconds: PING_AGAIN_MS, message: false })) return true
  }
  return false
}

/** The window that keys go to: the focus, or with none the innermost one under the pointer. */
async function keyboardWindow({ client, screen: [{ root }] }: Display): Promise<number> {
  const { focus } = await request<{ focus: number }>((done) => client.GetInputFocus(done))
  if (focus !== POINTER_ROOT && focus !== root) return focus
  for (let window = root; ;) {
    const pointer = await aboutWindow<{ child: number }>((done) =>
      client.QueryPointer(window, done),
    )
    if (!pointer?.child) return window
    window = pointer.child
  }
}

/** The value of a property that is a list of atoms. */
async function atomsOf(x: Display, window: number, property: number): Promise<number[]> {
  const reply = await aboutWindow<{ data: Buffer }>((done) =>
    x.client.GetProperty(0, window, property, 0, 0, 64, done),
  )
  const data = reply?.data ?? Buffer.alloc(0)
  return Array.from({ length: data.length >> 2 }, (_, index) => data.readUInt32LE(index * 4))
}

/** 0 for the root. */
async function parentOf(x: Display, window: number): Promise<number> {
  const tree = await aboutWindow<{ parent: number }>((done) => x.client.QueryTree(window, done))
  return tree?.parent ?? 0
}
