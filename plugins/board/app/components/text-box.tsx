import type { ComponentChildren } from 'preact'
import type { Draft } from '../host.js'
import { Icon } from './icon.js'

const MAX_ROWS = 6

interface Props {
  label: string
  draft: Draft
  onSend: () => void
  busy: boolean
  /** There is something to send even with no text. */
  attached?: boolean
  /** Shown before the text. */
  children?: ComponentChildren
}

/** A place to type, with its Send button. It is no form, since a chat's sandbox submits none. */
export function TextBox({ label, draft, onSend, busy, attached, children }: Props) {
  const { text } = draft
  const empty = text.trim() === '' && !attached
  const sendOnShortcut = (event: KeyboardEvent) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !empty) onSend()
  }
  return (
    <div class="text-box">
      {children}
      <textarea
        aria-label={label}
        placeholder={label}
        rows={Math.min(MAX_ROWS, text.split('\n', MAX_ROWS).length)}
        value={text}
        onInput={(event) => draft.set(event.currentTarget.value)}
        onKeyDown={sendOnShortcut}
      />
      <button
        class="primary round"
        aria-label="Send"
        disabled={empty}
        aria-disabled={busy}
        onClick={onSend}
      >
        <Icon name="send" />
      </button>
    </div>
  )
}
