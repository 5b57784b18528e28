// What came of the last action. It is shown apart from the button, which may be gone by then.
import { useEffect } from 'preact/hooks'
import { Store, useStore } from '../store.js'
import { Icon } from './icon.js'

const GOOD_NEWS_MS = 4000

export const toast = new Store<{ text: string; bad?: boolean } | undefined>(undefined)

export function Toast() {
  const shown = useStore(toast)
  useEffect(() => {
    if (!shown || shown.bad) return
    const timer = setTimeout(() => toast.set(undefined), GOOD_NEWS_MS)
    return () => clearTimeout(timer)
  }, [shown])
  return (
    <div class="toasts" role="status">
      {shown && (
        <div class={shown.bad ? 'toast bad' : 'toast'}>
          <Icon name={shown.bad ? 'alert' : 'check'} />
          <p>{shown.text}</p>
          {shown.bad && (
            <button class="plain" aria-label="Close" onClick={() => toast.set(undefined)}>
              <Icon name="close" />
            </button>
          )}
        </div>
      )}
    </div>
  )
}
