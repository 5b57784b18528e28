// The board inside a chat, as an MCP App. It calls tools through the chat, with the chat's own token.
import {
  App,
  applyDocumentTheme,
  applyHostStyleVariables,
  type McpUiHostContext,
} from '@modelcontextprotocol/ext-apps'
import { render } from 'preact'
import { useState } from 'preact/hooks'
import { address } from '../addresses.js'
import type { Failure } from '../protocol.js'
import { ActionButton } from './components/action.js'
import { AgentRows, AgentsByComputer } from './components/agents.js'
import { Age, Loaded, Notice } from './components/display.js'
import { Link } from './components/link.js'
import { byUrgency, NeedList } from './components/needs.js'
import { Toast } from './components/toast.js'
import { CallError, failureOf, HostContext, type Host } from './host.js'
import type { Reading } from './live.js'
import { Store, useStore } from './store.js'
import type { Kind, Overview } from './tools.js'
import { count, needCount } from './words.js'

/** A view among the messages is clipped and cannot scroll on a phone, so it starts short. */
const INLINE_AGENTS = 3

type ToolResult = Awaited<ReturnType<App['callServerTool']>>

const { board: boardUrl = '', kinds = '[]' } = document.documentElement.dataset
const app = new App(
  { name: 'Gangway', version: '1' },
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Some hosts read it only here.
  { availableDisplayModes: ['inline', 'fullscreen'] },
)
const shown = new Store<Reading<Overview> & { at?: string }>({})
const fullscreen = new Store(false)
const drafts = new Map<string, string>()
/** What the model asked for, which a refresh asks for again. */
let question = {}

function resultOf({ isError, content, structuredContent, _meta }: ToolResult): unknown {
  const text = content.find((block) => block.type === 'text')?.text ?? 'The result was empty.'
  // Some clients are sent no structured part, and some drop it. The text is the same result, as JSON.
  if (!isError) return structuredContent ?? parseResult(text)
  // An error of the chat's own has only its text.
  const failure = _meta?.['gangway/error'] as Failure | undefined
  throw new CallError(failure ?? { code: 'FAILED', problem: text, fix: '' })
}

function parseResult(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    const problem = 'The chat passed on only part of the result.'
    throw new CallError({ code: 'FAILED', problem, fix: 'Open the board to see it.' })
  }
}

function show(result: ToolResult): void {
  try {
    shown.set({ result: resultOf(result) as Overview, at: new Date().toISOString() })
  } catch (error) {
    shown.set({ ...shown.value, error: failureOf(error) })
  }
}

async function refresh(): Promise<void> {
  show(await app.callServerTool({ name: 'overview', arguments: question }))
}

const host: Host = {
  async call(name, input) {
    try {
      return resultOf(await app.callServerTool({ name, arguments: { ...input } })) as never
    } finally {
      refresh().catch(() => undefined)
    }
  },
  may: (tool) => callsTools() && (shown.value.result?.may?.includes(tool) ?? false),
  kinds: JSON.parse(kinds) as Kind[],
  drafts: {
    getItem: (key) => drafts.get(key) ?? null,
    setItem: (key, text) => drafts.set(key, text),
    removeItem: (key) => drafts.delete(key),
  },
  chat: { open: (place) => void app.openLink({ url: `${boardUrl}/${place}` }) },
}

function callsTools(): boolean {
  return app.getHostCapabilities()?.serverTools !== undefined
}

function View() {
  const reading = useStore(shown)
  return (
    <HostContext.Provider value={host}>
      <main class="stack">
        <Loaded reading={reading}>
          {(overview) => <Summary overview={overview} at={reading.at} />}
        </Loaded>
      </main>
      <Toast />
    </HostContext.Provider>
  )
}

function Summary({ overview, at }: { overview: Overview; at?: string }) {
  const { needs, agents, computers } = overview
  const [unfolded, setUnfolded] = useState(false)
  const whole = useStore(fullscreen) || unfolded
  const first = {
    needs: byUrgency(needs).slice(0, 1),
    agents: needs[0] ? [] : agents.slice(0, INLINE_AGENTS),
  }
  const folded = !whole && first.needs.length + first.agents.length < needs.length + agents.length
  const away = computers.filter(({ online }) => !online).map(({ name }) => name)

  async function showAll() {
    if (app.getHostContext()?.availableDisplayModes?.includes('fullscreen'))
      fullscreen.set((await app.requestDisplayMode({ mode: 'fullscreen' })).mode === 'fullscreen')
    setUnfolded(!fullscreen.value)
  }

  return (
    <>
      <header class="chat-head">
        <div>
          <h1>{needs[0] ? `${needCount(overview)} waiting for you` : 'Nothing needs you'}</h1>
          <p class="meta">
            {count(agents.length, 'active agent')}
            {away[0] && ` · ${away.join(', ')} offline`}
            {at && [' · shown ', <Age time={at} />]}
          </p>
        </div>
        {callsTools() && (
          <ActionButton class="plain" work={refresh}>
            Refresh
          </ActionButton>
        )}
      </header>
      {overview.paused && (
        <Notice tone="warn" icon="pause">
          The gateway is paused.
        </Notice>
      )}
      <h2 class="unseen">Needs and agents</h2>
      {needs[0] && <NeedList needs={whole ? needs : first.needs} overview={overview} />}
      {whole && <AgentsByComputer agents={agents} computers={computers} />}
      {!whole && first.agents[0] && (
        <div class="card">
          <AgentRows agents={first.agents} located />
        </div>
      )}
      <div class="buttons fill">
        {folded && <ActionButton work={showAll}>Show all</ActionButton>}
        <Link to={address()} class="button">
          Open the board
        </Link>
      </div>
    </>
  )
}

function adopt({ theme, styles, displayMode, safeAreaInsets }: McpUiHostContext): void {
  if (theme) applyDocumentTheme(theme)
  if (styles?.variables) applyHostStyleVariables(styles.variables)
  if (displayMode) fullscreen.set(displayMode === 'fullscreen')
  if (safeAreaInsets) {
    const { top, right, bottom, left } = safeAreaInsets
    document.body.style.padding = `${top}px ${right}px ${bottom}px ${left}px`
  }
}

app.addEventListener('toolinput', ({ arguments: { computer, since } = {} }) => {
  question = { computer, since }
})
app.addEventListener('toolresult', show)
app.addEventListener('toolcancelled', () =>
  shown.set({ error: { code: 'CANCELLED', problem: 'The call was cancelled.', fix: '' } }),
)
app.addEventListener('hostcontextchanged', adopt)
render(<View />, document.body)
void app.connect().then(() => adopt(app.getHostContext() ?? {}))
