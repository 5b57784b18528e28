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
  event.respondWith(openPage(event.request))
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

/** A proxy whose gateway is down answers with a 5xx page of its own, which would never retry. */
async function openPage(request: Request): Promise<Response> {
  const fresh = await fetch(request).catch(() => undefined)
  if (!fresh || fresh.status >= 500) return (await caches.match('/')) ?? fresh ?? Response.error()
  if (fresh.ok) void keepPage(fresh.clone()).catch(() => undefined)
  return fresh
}

async function keepPage(page?: Response): Promise<void> {
  const cache = await caches.open(CACHE)
  await (page ? cache.put('/', page) : cache.add('/'))
}

async function open(place: string): Promise<unknown> {
  const windows = await self.clients.matchAll({ type: 'window', includeUncontrolled: true })
  const board = windows.find(({ url }) => new URL(url).pathname === '/')
  if (!board) return self.clients.openWindow(`/${place}`)
  board.postMessage(place)
  return board.focus()
}

export {}
