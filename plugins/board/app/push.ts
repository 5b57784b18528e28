// This device's subscription to Web Push.
import pTimeout from 'p-timeout'
import { useEffect, useRef } from 'preact/hooks'
import { call } from './http.js'

const SUBSCRIBE_DEADLINE_MS = 30_000

/** Why this browser cannot be notified, if it cannot. */
export function whyNoPush(): string | undefined {
  if (!isSecureContext) return 'They need HTTPS. Put the gateway behind TLS, and set its publicUrl.'
  if (!('PushManager' in window))
    return 'This browser has no Web Push. On an iPhone, choose Share, then Add to Home Screen, and open the board from there.'
  if (Notification.permission === 'denied')
    return 'They are blocked. Allow them for this site in the browser’s settings.'
  return undefined
}

/** Call it from a tap, or the browser will not ask for permission. */
export async function subscribe(applicationServerKey: string): Promise<void> {
  if ((await Notification.requestPermission()) !== 'granted')
    throw new Error('The browser was not allowed to show notifications.')
  const { endpoint = '', keys } = await pTimeout(newSubscription(applicationServerKey), {
    milliseconds: SUBSCRIBE_DEADLINE_MS,
    message: 'The browser could not reach its push service.',
  })
  const { p256dh = '', auth = '' } = keys ?? {}
  await call('subscribe_push', { endpoint, keys: { p256dh, auth } })
}

async function newSubscription(applicationServerKey: string) {
  const { pushManager } = await navigator.serviceWorker.ready
  // One from before may be for another key, and the browser would then refuse.
  await (await pushManager.getSubscription())?.unsubscribe()
  return (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey })).toJSON()
}

export async function unsubscribe(): Promise<void> {
  await call('unsubscribe_push', {})
}

/** Takes down the notifications of needs that have been dealt with. `open` has the others' ids, while they are known. */
export function useTidyNotifications(open: string[] | undefined): void {
  const before = useRef<string[] | undefined>(undefined)
  useEffect(() => {
    // Chromium forgets a notification that it is showing while the list is read, and a new need's push comes just now.
    const hasOnlyGrown = before.current?.every((id) => open?.includes(id))
    before.current = open
    if (open && !hasOnlyGrown) void closeNotifications().catch(() => undefined)
  }, [open?.join()])
}

async function closeNotifications(): Promise<void> {
  if (whyNoPush() || Notification.permission !== 'granted') return
  const shown = await (await navigator.serviceWorker.ready).getNotifications()
  if (shown.length === 0) return
  // A push can come before the page hears of its need, so only a later and whole list shows what has gone.
  const { needs, leftOut } = await call('overview', {})
  if (leftOut?.needs) return
  for (const notification of shown)
    if (!needs.some(({ id }) => id === notification.tag)) notification.close()
}
