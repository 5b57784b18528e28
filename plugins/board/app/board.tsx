// The board in a browser: the frame around every page, and which page an address shows.
import { render } from 'preact'
import { useEffect, useMemo } from 'preact/hooks'
import { address, partsOf } from '../addresses.js'
import { SIGN_IN_PATH } from '../protocol.js'
import { ActionButton } from './components/action.js'
import { Advice, Age, Empty, Loaded, Notice } from './components/display.js'
import { Icon } from './components/icon.js'
import { origin, Page } from './components/page.js'
import { Toast, toast } from './components/toast.js'
import { drafts } from './drafts.js'
import { HostContext, useHost, type Host } from './host.js'
import { call, request, signedOut } from './http.js'
import { connection, useLive, type Reading } from './live.js'
import { AgentPage } from './pages/agent/index.js'
import { AgentsPage } from './pages/agents.js'
import { AuditPage } from './pages/audit.js'
import { ComputersPage } from './pages/computers.js'
import { DesktopPage } from './pages/desktop.js'
import { Home, NeedPage } from './pages/home.js'
import { JobPage } from './pages/job.js'
import { SettingsPage } from './pages/settings.js'
import { SignIn } from './pages/sign-in.js'
import { StartPage } from './pages/start.js'
import { useTidyNotifications } from './push.js'
import { Store, useStore } from './store.js'
import type { Board, Overview } from './tools.js'
import { count, needCount } from './words.js'

const NAVIGATION = [
  { page: '', label: 'Home', icon: 'home' },
  { page: 'agents', label: 'Agents', icon: 'agents' },
  { page: 'computers', label: 'Computers', icon: 'computer' },
  { page: 'audit', label: 'Audit', icon: 'log' },
  { page: 'settings', label: 'Settings', icon: 'settings' },
] as const

const AGENTS_AT_HOME = 60

const fragment = new Store(location.hash)
addEventListener('hashchange', () => {
  fragment.set(location.hash)
  // Bad news stays until it is closed, but it was about the page that has been left.
  if (toast.value?.bad) toast.set(undefined)
})

function App() {
  useStore(fragment)
  const mustSignIn = useStore(signedOut) || location.pathname === SIGN_IN_PATH
  return (
    <>
      {mustSignIn ? <SignIn /> : <SignedIn />}
      <Toast />
    </>
  )
}

function SignedIn() {
  const { result: board, error } = useLive('describe_board', {})
  const overview = useLive('overview', { limit: AGENTS_AT_HOME })
  const host = useMemo<Host>(
    () => ({
      call,
      may: (tool) => board?.tools.includes(tool) ?? false,
      kinds: board?.kinds ?? [],
      drafts,
    }),
    [board],
  )
  const parts = partsOf(useStore(fragment))
  const { state } = useStore(connection)
  const [section] = partsOf(useStore(origin))
  const needs = overview.result ? needCount(overview.result) : 0
  // Asking about the session renews it.
  useEffect(() => void request('GET', '/session').catch(() => undefined), [])
  useEffect(() => {
    document.title = needs > 0 ? `(${needs}) Gangway` : 'Gangway'
  }, [needs])
  useTidyNotifications(state === 'live' ? overview.result?.needs.map(({ id }) => id) : undefined)

  return (
    <HostContext.Provider value={host}>
      <nav class="navigation" aria-label="Main">
        <span class="brand">
          <span class="logo">
            <Icon name="logo" />
          </span>
          Gangway
        </span>
        {NAVIGATION.map(({ page, label, icon }) => (
          <a href={address(page)} aria-current={page === parts[0] ? 'page' : page === section}>
            <Icon name={icon} />
            {label}
            {page === '' && needs > 0 && <span class="count">{needs}</span>}
          </a>
        ))}
      </nav>
      <main class={`page ${parts[0] ? 'narrow' : ''} ${state}`}>
        <p class="unseen" role="status">
          {needs > 0 && `${count(needs, 'need')} waiting`}
        </p>
        <Banners paused={board?.paused} restored={board?.restored} />
        {!board && state === 'lost' && (
          <Page title="Gangway">
            <Empty icon="logo" title="Your agents will show when the gateway answers" />
          </Page>
        )}
        <Loaded reading={{ result: board, error }}>
          {(loaded) => (
            <Route
              key={parts.slice(0, 3).join()}
              parts={parts}
              board={loaded}
              overview={overview}
            />
          )}
        </Loaded>
      </main>
    </HostContext.Provider>
  )
}

function Route(props: { parts: string[]; board: Board; overview: Reading<Overview> }) {
  const [page, first = '', second = '', tab] = props.parts
  const { result } = props.overview
  const { may } = useHost()
  if (page === 'computers') return <ComputersPage />
  if (page === 'audit') return <AuditPage />
  if (page === 'settings') return <SettingsPage board={props.board} />
  if (page === 'job') return <JobPage job={first} overview={result} />
  if (page === 'desktop') return <DesktopPage computer={first} display={second} />
  if (!may('overview')) return <NoAgentsPlugin />
  return (
    <Loaded reading={props.overview}>
      {(overview) => {
        if (page === 'agents') return <AgentsPage overview={overview} />
        if (page === 'agent')
          return <AgentPage computer={first} id={second} tab={tab} overview={overview} />
        if (page === 'need') return <NeedPage id={first} overview={overview} />
        if (page === 'start') return <StartPage overview={overview} />
        return <Home overview={overview} />
      }}
    </Loaded>
  )
}

function Banners({ paused, restored }: { paused?: boolean; restored?: boolean }) {
  const { state, heardAt, refusal } = useStore(connection)
  const dated = heardAt && [' Last updated ', <Age time={heardAt} />, '.']
  async function resume() {
    await call('resume', {})
    return 'Resumed.'
  }
  return (
    <div class="banners" role="status">
      {state === 'lost' && (
        <Notice tone="bad" icon="alert">
          <strong>{refusal ? 'The gateway refused.' : 'No connection to the gateway.'}</strong>{' '}
          {refusal ?? 'Trying again.'}
          {dated}
        </Notice>
      )}
      {state === 'stale' && <Notice>Catching up.{dated}</Notice>}
      {paused && (
        <div class="notice warn">
          <Icon name="pause" />
          <div>
            <strong>Paused.</strong> Nothing acts through the gateway.
            {restored &&
              ' It was restored from a backup, so tokens that you revoked since then work again, and old tasks are queued again. Check the tokens in Settings and the agents’ tasks, and then resume.'}
          </div>
          <ActionButton work={resume}>Resume</ActionButton>
        </div>
      )}
    </div>
  )
}

function NoAgentsPlugin() {
  return (
    <Page title="Overview">
      <Empty title="The list of agents is not set up">
        <p>
          <Advice text="Add `tools-agents` under `plugins` in the config, and run `gangway reload`." />
        </p>
      </Empty>
    </Page>
  )
}

render(<App />, document.body)

// Browsers offer service workers only over HTTPS and on loopback.
if (isSecureContext) {
  void navigator.serviceWorker.register('/board-worker.js')
  navigator.serviceWorker.onmessage = ({ data }: MessageEvent<string>) => {
    location.hash = data
  }
}
