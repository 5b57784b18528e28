// The board's service worker. It shows pushes, opens what is tapped, and keeps a copy of the page, so
// that the installed app can say "no connection" itself. It keeps nothing about agents.
declare const self: ServiceWorkerGlobalScope

const CACHE = 'board'

/** The declarative Web Push format, which Safari also shows with no worker. */
interface Push {
  notification: { title: string; body: string; navigate: string; tag: string }
}

self.addEventListener('install', (event) => {
  event.waitUntil(Promise.all([keepPage(), self.skipWaiting()]))
})

self.addEventListener('fetch', (event) => {
  if (event.request.mode !== 'navigate' || new URL(event.request.url).pathname !== '/') return
  event.respondWith(
    fetch(event.request).catch(async () => (await caches.match('/')) ?? Response.error()),
  )
  event.waitUntil(keepPage().catch(() => undefined))
})

self.addEventListener('push', (event) => {
  const { title, body, navigate, tag } = (event.data?.json() as Push).notification
  event.waitUntil(
    self.registration.showNotification(title, {
      body,
      tag,
      data: navigate,
      icon: '/board-icon.png',
    }),
  )
})

self.addEventListener('notificationclick', (event) => {
  event.notification.close()
  event.waitUntil(open(new URL(String(event.notification.data)).hash))
})

async function keepPage(): Promise<void> {
  await (await caches.open(CACHE)).add('/')
}

async function open(place: string): Promise<unknown> {
  const windows = await self.clients.matchAll({ type: 'window', includeUncontrolled: true })
  const board = windows.find(({ url }) => new URL(url).pathname === '/')
  if (!board) return self.clients.openWindow(`/${place}`)
  board.postMessage(place)
  return board.focus()
}

export {}
