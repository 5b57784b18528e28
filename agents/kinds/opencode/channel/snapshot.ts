// What the service says of its recent sessions, read afresh after each of its events.
import { fieldAt, isObject, listAt, textAt, type Ask } from '../../../channels/index.js'
import { formAsk, permissionAsk } from './dialogs.js'
import { Refusal, sessionPath, type Service } from './service.js'

const RECENT_SESSIONS = 100

export interface Open {
  ask: Ask
  /** Where its answer goes. */
  path: string
  form?: unknown
}

export interface Known {
  id: string
  folder: string | undefined
  /** The name of its agent, which has its permissions. */
  agent: string
  permissions: unknown[]
  madeAt: number
  /** When its last turn began, and when it last began or ended one. */
  usedAt: number
  changedAt: number
  /** These two cover its sub-agents too. */
  isBusy: boolean
  open?: Open
}

export async function readSessions(service: Service): Promise<Known[]> {
  const [recent, running] = await Promise.all([
    service.get(`/api/session?limit=${RECENT_SESSIONS}&parentID=null`),
    service.get('/api/session/active'),
  ])
  const active = fieldAt(running, 'data')
  const known = new Map(listAt(recent, 'data').map((each) => [textAt(each, 'id'), toKnown(each)]))
  const rootOf = async (id: string): Promise<Known> => {
    const root = known.get(id)
    if (root) return root
    const session = fieldAt(await service.get(sessionPath(id)), 'data')
    const parent = textAt(session, 'parentID')
    if (parent === undefined) known.set(id, toKnown(session))
    return rootOf(parent ?? id)
  }
  for (const id of isObject(active) ? Object.keys(active) : []) {
    try {
      const root = await rootOf(id)
      root.isBusy = true
      root.open ??= await openIn(service, id, root.folder)
    } catch (error) {
      // It may have just been deleted.
      if (!(error instanceof Refusal && error.status === 404)) throw error
    }
  }
  return [...known.values()].filter(({ id }) => id)
}

async function openIn(service: Service, id: string, folder?: string): Promise<Open | undefined> {
  const first = async (what: string) => listAt(await service.get(sessionPath(id, what)), 'data')[0]
  const [request, form] = await Promise.all([first('permission'), first('form')])
  if (request) {
    const messageId = textAt(request, 'source', 'messageID')
    const message = messageId && (await service.get(sessionPath(id, 'message', messageId)))
    const ask = permissionAsk(request, fieldAt(message, 'data'), folder)
    return { ask, path: sessionPath(id, 'permission', ask.id, 'reply') }
  }
  if (!form) return undefined
  const ask = formAsk(form)
  return { ask, form, path: sessionPath(id, 'form', ask.id, 'reply') }
}

function toKnown(session: unknown): Known {
  const time = (name: string) => Number(fieldAt(session, 'time', name)) || 0
  return {
    id: textAt(session, 'id') ?? '',
    folder: textAt(session, 'location', 'directory'),
    agent: textAt(session, 'agent') ?? 'build',
    permissions: listAt(session, 'permissions'),
    madeAt: time('created'),
    usedAt: Math.max(time('created'), time('busy')),
    changedAt: Math.max(time('busy'), time('idle')),
    isBusy: false,
  }
}
