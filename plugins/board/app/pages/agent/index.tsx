import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { ActionButton } from '../../components/action.js'
import { Age, Badge, Empty, Loaded, Notice, Terminal } from '../../components/display.js'
import { agentAddress } from '../../components/link.js'
import { Page } from '../../components/page.js'
import { failureOf, useHost } from '../../host.js'
import { call } from '../../http.js'
import { useLive, useLoaded, type Reading } from '../../live.js'
import type { Agent, Need, Overview } from '../../tools.js'
import { sentenceCase, kindOf } from '../../words.js'
import { Desktop } from '../desktop.js'
import { Needs } from '../home.js'
import { Changes } from './changes.js'
import { Composer, takesMessages } from './composer.js'
import { Conversation, useFollowEnd } from './conversation.js'
import { Tasks } from './tasks.js'

const SCREEN_LINES = 80
/** A full-screen program pads its picture to the terminal's height. */
const BLANK_LINES = /\n(?: *\n){2,}/g

interface Props {
  overview: Overview
  computer: string
  /** Any id that the agent has had, or its pane's. */
  id: string
  tab?: string
}

export function AgentPage({ overview, computer, id, tab }: Props) {
  const { result: agent, error } = useAgent(overview, computer, id)
  if (agent) return <Details agent={agent} id={id} tab={tab} overview={overview} />
  return (
    <Page title="Agent" back>
      <Loaded reading={{ result: agent, error }}>
        {() => (
          <Empty title={`${computer} has no such agent`}>
            <p>It may have ended.</p>
          </Empty>
        )}
      </Loaded>
    </Page>
  )
}

/** The overview has the active agents, under their present ids. The gateway is asked about any other. */
function useAgent(overview: Overview, computer: string, id: string): Reading<Agent | null> {
  const last = useRef<Agent | null | undefined>(undefined)
  const wanted = last.current?.id ?? id
  const active = overview.agents.find((each) => each.computer === computer && each.id === wanted)
  const { result, error } = useLoaded(
    active ? '' : wanted,
    async () => active ?? findAgent(computer, wanted),
  )
  // While it is being looked up the page stays as it is, with whatever the owner is doing there.
  if (active || result !== undefined) last.current = active ?? result
  return { result: last.current, error }
}

async function findAgent(computer: string, agent: string): Promise<Agent | null> {
  try {
    return await call('find_agent', { computer, agent })
  } catch (error) {
    if (failureOf(error).code === 'NOT_FOUND') return null
    throw error
  }
}

function Details({ agent, id, tab, overview }: Omit<Props, 'computer'> & { agent: Agent }) {
  const { may, kinds } = useHost()
  const kind = kindOf(agent, kinds)
  const { computer, paneId, folder } = agent
  const offered: [string, unknown, ComponentChildren][] = [
    ['conversation', agent.source !== 'pane', <Conversation agent={agent} />],
    ['screen', paneId && may('read_pane'), <Screen agent={agent} />],
    ['changes', folder && may('read_changes'), folder && <Changes where={{ computer, folder }} />],
    [
      'desktop',
      kind.hasDesktop && may('desktop_screenshot'),
      <Desktop target={{ computer, agent: agent.id }} />,
    ],
    ['tasks', !takesMessages(agent), <Tasks agent={agent} />],
  ]
  const tabs = offered.filter(([, available]) => available)
  const [current, , view] = tabs.find(([name]) => name === tab) ?? tabs[0] ?? []
  useLayoutEffect(() => scrollTo(0, 0), [current])
  const about = [
    <Badge state={agent.state} />,
    ` ${kind.title} · ${computer}`,
    agent.lastActiveAt && [' · ', <Age time={agent.lastActiveAt} />],
    folder && ` · ${folder}`,
  ]
  const needs = needsOf(agent, overview)
  const cards = <Needs needs={needs} overview={overview} />
  // A need is shown under the conversation, and so is followed like a message.
  const asked = needs.map((need) => need.questionId ?? need.id).join()
  useFollowEnd(current === 'conversation' && asked ? asked : undefined)
  const away = overview.computers.some(({ name, online }) => name === computer && !online)

  return (
    <Page title={agent.name} back about={about}>
      <nav class="tabs" aria-label="Views of this agent">
        {tabs.map(([name]) => (
          <a href={agentAddress({ computer, id }, name)} aria-current={name === current && 'page'}>
            {sentenceCase(name)}
          </a>
        ))}
      </nav>
      {away && (
        <Notice icon="moon">{computer} is asleep or offline. This is how it last was.</Notice>
      )}
      <h2 class="unseen">Needs and messages</h2>
      {/* A screen would push the buttons that answer its dialog out of sight. */}
      {current === 'screen' && cards}
      <div class="stack grow">{view}</div>
      {current !== 'screen' && cards}
      {current !== 'desktop' && (
        <Composer agent={agent} key={paneId}>
          {(paneId ?? agent.may.includes('interrupt')) &&
            agent.state === 'working' &&
            may('interrupt_pane') && <Interrupt agent={agent} />}
        </Composer>
      )}
    </Page>
  )
}

/** With the dialog that holds the agent up, even if its need was dismissed. That one has no id. */
function needsOf(agent: Agent, overview: Overview): Need[] {
  const { computer, id, name, lastActiveAt, questionId } = agent
  const needs = overview.needs.filter((need) => need.computer === computer && need.agentId === id)
  if (!questionId || needs.some((need) => need.questionId)) return needs
  const since = lastActiveAt ?? new Date().toISOString()
  return [
    { ...agent, id: '', kind: 'question', summary: '', agent: name, agentId: id, since },
    ...needs,
  ]
}

function Screen({ agent: { computer, id, name, state } }: { agent: Agent }) {
  const { may } = useHost()
  const screen = useLive('read_pane', { computer, agent: id, lines: SCREEN_LINES })
  async function close() {
    await call('interrupt_pane', { computer, agent: id, close: true })
    location.hash = ''
    return `${name} was closed.`
  }
  const text = state === 'working' ? 'It is working now, and will stop where it is.' : undefined
  return (
    <>
      <Loaded reading={screen}>
        {({ text }) => <Terminal label="Screen" text={text.replace(BLANK_LINES, '\n\n')} />}
      </Loaded>
      {may('interrupt_pane') && (
        <ActionButton
          class="plain danger start"
          confirm={{ title: `Close ${name} and its pane?`, text, yes: 'Close it' }}
          work={close}
        >
          Close this agent
        </ActionButton>
      )}
    </>
  )
}

function Interrupt({ agent: { computer, id } }: { agent: Agent }) {
  async function interrupt() {
    const { interrupted, state } = await call('interrupt_pane', { computer, agent: id })
    return interrupted ? 'Interrupted.' : `It was not interrupted. Its state is ${state}.`
  }
  return (
    <div class="working">
      <span class="quiet">Working…</span>
      <ActionButton work={interrupt}>Interrupt</ActionButton>
    </div>
  )
}
