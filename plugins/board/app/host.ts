import { createContext } from 'preact'
import { useContext, useState } from 'preact/hooks'
import type { Failure, OptionalTool } from '../protocol.js'
import type { Exactly, Inputs, Kind, Results, ToolName } from './tools.js'

/** What the components need from where they are shown: the browser, or a chat. */
export interface Host {
  /** Rejects with a `CallError`. */
  call: <Name extends ToolName, Given extends Inputs[Name]>(
    tool: Name,
    input: Exactly<Given, Inputs[Name]>,
  ) => Promise<Results[Name]>
  /** Whether the tool is loaded, and this viewer may call it. */
  may: (tool: OptionalTool) => boolean
  kinds: Kind[]
  /** Where text that was typed and not sent is kept. */
  drafts: Pick<Storage, 'getItem' | 'setItem' | 'removeItem'>
  /** Set in a chat, which has no other pages and must be asked to follow a link. */
  chat?: { open: (address: string) => void }
}

export class CallError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.problem)
  }
}

export function failureOf(error: unknown): Failure {
  if (error instanceof CallError) return error.failure
  return {
    code: 'FAILED',
    problem: error instanceof Error ? error.message : String(error),
    fix: '',
  }
}

export const HostContext = createContext<Host | undefined>(undefined)

export function useHost(): Host {
  const host = useContext(HostContext)
  if (!host) throw new Error('This component needs a HostContext.')
  return host
}

/** Text that outlives a reload, a lost connection and the component itself. */
export function useDraft(name: string): Draft {
  const { drafts } = useHost()
  const key = `draft:${name}`
  const [text, setText] = useState(() => drafts.getItem(key) ?? '')
  const set = (typed: string) => {
    setText(typed)
    if (typed === '') drafts.removeItem(key)
    else drafts.setItem(key, typed)
  }
  const sent = () => set((drafts.getItem(key) ?? '').replace(text, '').trimStart())
  return { text, set, sent }
}

export interface Draft {
  text: string
  set: (text: string) => void
  /** Drops `text`, and keeps whatever was typed while that was on its way. */
  sent: () => void
}
