import { useState } from 'preact/hooks'
import { SIGN_IN_PATH } from '../../protocol.js'
import { submitting, useAction } from '../components/action.js'
import { Field } from '../components/field.js'
import { Icon } from '../components/icon.js'
import { request, signIn } from '../http.js'
import { useLoaded } from '../live.js'

/** Where the owner was going before they had to sign in, such as the need of a notice. */
const WANTED = 'wanted'

export function SignIn() {
  const linked = location.pathname === SIGN_IN_PATH ? location.hash.slice(1) : ''
  const session = useLoaded('session', () =>
    request<{ google: boolean; signedIn: boolean }>('GET', '/session'),
  )
  // An app on an iPhone's Home Screen has no address bar, and shares no storage with the browser.
  const [pasted, setPasted] = useState('')
  const action = useAction()

  async function enter() {
    await signIn(linked || (pasted.trim().split('#').at(-1) ?? ''))
    const wanted = sessionStorage.getItem(WANTED) ?? location.hash.replace(/^#[^/].*/, '')
    sessionStorage.removeItem(WANTED)
    history.replaceState(null, '', `/${wanted}`)
    location.reload()
  }

  return (
    <main class="sign-in stack">
      <span class="logo">
        <Icon name="logo" />
      </span>
      <h1>Gangway</h1>
      <p class="quiet">See what your agents are doing, and answer when one needs you.</p>
      {!linked && session.result?.google && (
        <a
          class="button primary"
          href="/session/google"
          onClick={() => sessionStorage.setItem(WANTED, location.hash)}
        >
          Sign in with Google
        </a>
      )}
      <form class="stack" onSubmit={submitting(() => action.run(enter))}>
        {!linked && (
          <div class="card padded stack">
            <p>
              Run <code>gangway board</code> on the gateway’s machine. Then open the link that it
              prints, scan its code, or paste the link here.
            </p>
            <Field label="Sign-in link" draft={{ text: pasted, set: setPasted }} required />
          </div>
        )}
        {(linked || pasted) && (
          <button class="primary" aria-disabled={action.busy}>
            Sign in
          </button>
        )}
      </form>
      {session.result?.signedIn && (
        <p class="meta">
          This browser is signed in already. <a href="/">Open the board</a>
        </p>
      )}
    </main>
  )
}
