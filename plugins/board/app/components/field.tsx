import { useId } from 'preact/hooks'
import type { Draft } from '../host.js'

interface Props {
  label: string
  draft: Pick<Draft, 'text' | 'set'>
  hint?: string
  suggestions?: string[]
  required?: boolean
  secret?: boolean
}

/** One line of text that must arrive as it was typed, so a phone corrects nothing in it. */
export function Field({ label, draft, hint, suggestions, required, secret }: Props) {
  const id = useId()
  const input = {
    id,
    required,
    value: draft.text,
    autocomplete: 'off',
    autocapitalize: 'off',
    spellcheck: false,
    'aria-describedby': hint && `${id}-hint`,
    onInput: (event: { currentTarget: HTMLInputElement }) => draft.set(event.currentTarget.value),
  } as const
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {secret ? <input type="password" {...input} /> : <input list={`${id}-list`} {...input} />}
      <datalist id={`${id}-list`}>
        {suggestions?.map((value) => (
          <option value={value} />
        ))}
      </datalist>
      {hint && (
        <p id={`${id}-hint`} class="meta">
          {hint}
        </p>
      )}
    </div>
  )
}
