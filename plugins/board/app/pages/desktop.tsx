import { useState } from 'preact/hooks'
import { ActionButton, submitting, useAction } from '../components/action.js'
import { Loaded, Notice } from '../components/display.js'
import { Field } from '../components/field.js'
import { Page } from '../components/page.js'
import { useDraft, useHost, type Draft } from '../host.js'
import { useLive } from '../live.js'
import type { Inputs, Results } from '../tools.js'

const ZOOMS = [1, 2, 3]
const KEYS = { Enter: 'Enter', Tab: 'Tab', Esc: 'Esc', Backspace: 'BackSpace', Space: 'space' }
const SCROLL_NOTCHES = 5

type Screen = Results['desktop_screenshot']
type Target = Pick<Inputs['desktop_screenshot'], 'computer' | 'agent' | 'display'>

export function DesktopPage({ computer, display }: { computer: string; display: string }) {
  return (
    <Page title={`Desktop ${display}`} about={computer} back>
      <Desktop target={{ computer, display }} />
    </Page>
  )
}

export function Desktop({ target }: { target: Target }) {
  const { call } = useHost()
  const reading = useLive('desktop_screenshot', target)
  const action = useAction()
  const [zoom, setZoom] = useState(1)
  const [pointer, setPointer] = useState<{ x: number; y: number }>()
  // The picture is being watched already, so the tools need not take another.
  const to = { ...target, screenshot: false }
  const press = async (keys: string) => {
    await call('desktop_key', { ...to, keys })
  }

  function click(event: MouseEvent & { currentTarget: Element }, { width, height }: Screen) {
    const box = event.currentTarget.getBoundingClientRect()
    const x = Math.min(width - 1, ((event.clientX - box.left) / box.width) * width)
    const y = Math.min(height - 1, ((event.clientY - box.top) / box.height) * height)
    action.run(async () => {
      setPointer({ x, y })
      await call('desktop_click', { ...to, x, y })
    })
  }
  async function scroll(button: Inputs['desktop_click']['button'], { width, height }: Screen) {
    const point = pointer ?? { x: width / 2, y: height / 2 }
    await call('desktop_click', { ...to, ...point, button, count: SCROLL_NOTCHES })
  }

  return (
    <Loaded reading={reading}>
      {(screen) => (
        <>
          <div class="card desktop">
            <div class="viewport" role="group" aria-label="Desktop" tabIndex={0}>
              <div style={{ width: `${zoom * 100}%` }}>
                <img
                  src={reading.image}
                  width={screen.width}
                  height={screen.height}
                  alt={`The screen, showing ${screen.activeWindow ?? 'no window'}`}
                  aria-busy={action.busy}
                  onClick={(event) => click(event, screen)}
                />
                {pointer && (
                  <i
                    style={{
                      left: `${(pointer.x / screen.width) * 100}%`,
                      top: `${(pointer.y / screen.height) * 100}%`,
                    }}
                  />
                )}
              </div>
            </div>
            <footer>
              <p class="meta">Tap the picture to click there.</p>
              {ZOOMS.map((each) => (
                <button
                  class="plain round"
                  aria-label={`Zoom ${each}×`}
                  aria-pressed={zoom === each}
                  onClick={() => setZoom(each)}
                >
                  {each}×
                </button>
              ))}
            </footer>
          </div>
          {screen.busy && (
            <Notice tone="warn" icon="alert">
              An agent is using this screen now, so your input could collide with its own.
            </Notice>
          )}
          <div class="buttons fill">
            {Object.entries(KEYS).map(([label, keys]) => (
              <ActionButton action={action} work={() => press(keys)}>
                {label}
              </ActionButton>
            ))}
            <ActionButton action={action} work={() => scroll('wheel_up', screen)}>
              Scroll up
            </ActionButton>
            <ActionButton action={action} work={() => scroll('wheel_down', screen)}>
              Scroll down
            </ActionButton>
          </div>
          <Keyboard target={target} />
        </>
      )}
    </Loaded>
  )
}

function Keyboard({ target }: { target: Target }) {
  const { call } = useHost()
  const action = useAction()
  const text = useDraft(`typing ${JSON.stringify(target)}`)
  const keys = useDraft(`keys ${JSON.stringify(target)}`)
  // A password is no draft: it is kept in memory alone.
  const [secret, setSecret] = useState('')
  const password = { text: secret, set: setSecret, sent: () => setSecret('') }
  const to = { ...target, screenshot: false }
  const type = () => call('desktop_type', { ...to, text: text.text })
  const typeSecret = () => call('desktop_type', { ...to, text: secret, secret: true })
  const press = () => call('desktop_key', { ...to, keys: keys.text })
  const sending = (draft: Draft, send: () => Promise<unknown>) =>
    submitting(() =>
      action.run(async () => {
        await send()
        draft.sent()
      }),
    )

  return (
    <div class="card padded stack">
      <form class="inline" onSubmit={sending(text, type)}>
        <Field label="Text" draft={text} required />
        <button aria-label="Type the text" aria-disabled={action.busy}>
          Type
        </button>
      </form>
      <form class="inline" onSubmit={sending(password, typeSecret)}>
        <Field
          label="Password"
          hint="It reaches no model and no log. First tap a field that hides it."
          draft={password}
          required
          secret
        />
        <button aria-label="Type the password" aria-disabled={action.busy}>
          Type
        </button>
      </form>
      <form class="inline" onSubmit={sending(keys, press)}>
        <Field label="Keys" hint="Such as ctrl+l, or Down Down Enter." draft={keys} required />
        <button aria-label="Press the keys" aria-disabled={action.busy}>
          Press
        </button>
      </form>
    </div>
  )
}
