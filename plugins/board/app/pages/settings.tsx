import type { ComponentChildren } from 'preact'
import { ActionButton } from '../components/action.js'
import { Age, Loaded } from '../components/display.js'
import { Page, Section } from '../components/page.js'
import { useHost } from '../host.js'
import { signOut } from '../http.js'
import { useLive } from '../live.js'
import { subscribe, unsubscribe, whyNoPush } from '../push.js'
import type { Board, Token } from '../tools.js'

const KINDS: Record<string, string> = { bearer: 'Token', oauth: 'Signed-in app', board: 'Board' }

export function SettingsPage({ board }: { board: Board }) {
  const tokens = useLive('list_tokens', {})
  return (
    <Page title="Settings">
      <ul class="card rows">
        <Notifications board={board} />
        <Pause paused={board.paused} />
        <Setting
          title="Sign out"
          text="This ends the session and its notifications on this device."
        >
          <ActionButton confirm={{ title: 'Sign out?', yes: 'Sign out' }} work={signOut}>
            Sign out
          </ActionButton>
        </Setting>
      </ul>
      <Section title="Tokens and sessions">
        <Loaded reading={tokens}>
          {({ tokens }) => (
            <ul class="card rows">
              {tokens.map((token) => (
                <Grant key={token.id} token={token} own={token.id === board.session} />
              ))}
            </ul>
          )}
        </Loaded>
      </Section>
    </Page>
  )
}

function Setting(props: { title: string; text: ComponentChildren; children: ComponentChildren }) {
  return (
    <li class="setting">
      <div>
        <strong>{props.title}</strong>
        <p class="meta">{props.text}</p>
      </div>
      {props.children}
    </li>
  )
}

function Notifications({ board }: { board: Board }) {
  const obstacle = whyNoPush()
  const on = board.subscribed
  const toggle = () => (on ? unsubscribe() : subscribe(board.pushKey))
  const state = on ? 'On. This device is told when an agent needs you.' : 'Off on this device.'
  return (
    <Setting title="Notifications" text={obstacle ?? state}>
      {!obstacle && (
        <ActionButton class={on ? undefined : 'primary'} work={toggle}>
          {on ? 'Turn off' : 'Turn on'}
        </ActionButton>
      )}
    </Setting>
  )
}

function Pause({ paused }: { paused: boolean }) {
  const { call } = useHost()
  const text = 'The gateway refuses every call that acts. The agents themselves carry on.'
  const option = 'Also end running calls and jobs'
  async function pause(cancel: boolean) {
    await call('pause', { cancel })
  }
  return (
    <Setting title={paused ? 'Paused' : 'Pause'} text={text}>
      {!paused && (
        <ActionButton
          confirm={{ title: 'Pause the gateway?', text, option, yes: 'Pause' }}
          work={pause}
        >
          Pause
        </ActionButton>
      )}
    </Setting>
  )
}

function Grant({ token, own }: { token: Token; own: boolean }) {
  const { call } = useHost()
  const { id, name, kind, scope, client, plugins, computers, createdAt, lastUsedAt, expiresAt } =
    token
  const expired = expiresAt !== null && Date.parse(expiresAt) < Date.now() && 'expired'
  const terms = [
    KINDS[kind] ?? kind,
    kind !== 'board' && client,
    scope,
    plugins?.join(', '),
    computers?.join(', '),
    id,
    expired,
  ]
  const used = lastUsedAt ? ['used ', <Age time={lastUsedAt} />] : 'never used'
  // Every browser that signs in by a link has the same name.
  const began = kind === 'board' && [' · signed in ', <Age time={createdAt} />]
  const confirm = {
    title: `Revoke ${name}?`,
    text: 'It stops working at once, and its undelivered tasks and messages are withdrawn. This cannot be undone.',
    option: 'Also end its jobs',
    yes: 'Revoke',
  }
  async function revoke(cancelWork: boolean) {
    const { failed, running = [], jobs } = await call('revoke_token', { token: id, cancelWork })
    const labels = running.map(({ label, computer }) => `“${label}” on ${computer}`)
    const unfinished = [
      failed && `Its work in ${failed.join(', ')} is not withdrawn yet. The gateway keeps trying.`,
      labels[0] && `Still running: ${labels.join(', ')}.`,
      jobs?.pending[0] && 'Its jobs on a computer that is away will end when that is back.',
    ].filter(Boolean)
    // Unlike good news, this stays on the screen until it is closed.
    if (unfinished.length > 0) throw new Error([`${name} was revoked.`, ...unfinished].join(' '))
    return `${name} was revoked.`
  }
  return (
    <Setting
      title={own ? `${name} (this device)` : name}
      text={[terms.filter(Boolean).join(' · '), began, ' · ', used]}
    >
      {!own && (
        <ActionButton class="danger" label={`Revoke ${name}`} confirm={confirm} work={revoke}>
          Revoke
        </ActionButton>
      )}
    </Setting>
  )
}
