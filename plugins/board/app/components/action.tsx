// Buttons and forms that change something.
import type { ComponentChildren } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { failureOf } from '../host.js'
import { toast } from './toast.js'

/** However quick the work, its button stays busy this long, so that a double tap acts once. */
const DOUBLE_TAP_MS = 450

/** May give a sentence that says what came of it. */
export type Work = () => Promise<string | undefined> | Promise<void>

export interface Action {
  busy: boolean
  run: (work: Work) => void
}

/** Runs one piece of work at a time, and tells the owner how it went. */
export function useAction(): Action {
  const [busy, setBusy] = useState(false)
  // State changes only at the next render, and a second tap may come sooner.
  const running = useRef(false)
  async function perform(work: Work) {
    const doubleTap = new Promise((resolve) => setTimeout(resolve, DOUBLE_TAP_MS))
    running.current = true
    setBusy(true)
    toast.set(undefined)
    try {
      const text = await work()
      if (text) toast.set({ text })
    } catch (error) {
      const { problem, fix } = failureOf(error)
      toast.set({ text: `${problem} ${fix}`, bad: true })
    }
    await doubleTap
    running.current = false
    setBusy(false)
  }
  return { busy, run: (work) => void (running.current || perform(work)) }
}

interface Confirmation {
  title: string
  text?: string
  yes: string
  /** A box that the owner may tick. The work is told whether they did. */
  option?: string
}

interface ButtonProps {
  work: (ticked: boolean) => ReturnType<Work>
  /** Shared by buttons of which only one may act at a time. */
  action?: Action
  confirm?: Confirmation
  class?: string
  label?: string
  children: ComponentChildren
}

export function ActionButton({ work, action, confirm, label, children, ...props }: ButtonProps) {
  const own = useAction()
  const { busy, run } = action ?? own
  const [asking, setAsking] = useState(false)
  const press = () => (confirm && !busy ? setAsking(true) : run(() => work(false)))
  return (
    <>
      <button type="button" {...props} aria-label={label} aria-disabled={busy} onClick={press}>
        {children}
      </button>
      {asking && confirm && (
        <Confirm
          {...confirm}
          danger={props.class?.includes('danger')}
          onYes={(ticked) => run(() => work(ticked))}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  )
}

interface ConfirmProps extends Confirmation {
  danger?: boolean
  onYes: (ticked: boolean) => void
  onClose: () => void
}

function Confirm(props: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null)
  const [ticked, setTicked] = useState(false)
  const [armed, setArmed] = useState(false)
  const titleId = useId()
  useLayoutEffect(() => {
    dialog.current?.showModal()
    const timer = setTimeout(() => setArmed(true), DOUBLE_TAP_MS)
    return () => clearTimeout(timer)
  }, [])
  const close = () => dialog.current?.close()
  const agree = () => {
    if (!armed) return
    close()
    props.onYes(ticked)
  }
  return (
    <dialog ref={dialog} class="stack" aria-labelledby={titleId} onClose={props.onClose}>
      <h2 id={titleId}>{props.title}</h2>
      {props.text && <p class="quiet">{props.text}</p>}
      {props.option && (
        <label class="tick">
          <input type="checkbox" checked={ticked} onChange={() => setTicked(!ticked)} />
          {props.option}
        </label>
      )}
      <div class="buttons fill">
        <button type="button" onClick={close}>
          Go back
        </button>
        <button
          type="button"
          class={props.danger ? 'primary danger' : 'primary'}
          aria-disabled={!armed}
          onClick={agree}
        >
          {props.yes}
        </button>
      </div>
    </dialog>
  )
}

/** A form's `onSubmit`, in place of the browser's own. */
export function submitting(handle: () => void) {
  return (event: Event) => {
    event.preventDefault()
    handle()
  }
}
