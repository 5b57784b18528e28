import { useHost } from '../host.js'
import type { Agent, Computer } from '../tools.js'
import { kindOf, sentenceCase } from '../words.js'
import { Avatar } from './avatar.js'
import { Age, Badge } from './display.js'
import { Icon } from './icon.js'
import { agentAddress, Link } from './link.js'

/** The agents under the names of their computers. */
export function AgentsByComputer(props: { agents: Agent[]; computers: Computer[] }) {
  return (
    <div class="stack">
      {props.computers.map((computer) => {
        const agents = props.agents.filter((agent) => agent.computer === computer.name)
        return (
          <div key={computer.name} class={computer.online ? 'card group' : 'card group asleep'}>
            <header>
              <Icon name={computer.online ? 'computer' : 'moon'} />
              <h3>{computer.name}</h3>
              <Presence computer={computer} />
            </header>
            {computer.note && <p class="row quiet">{computer.note}</p>}
            {agents.length === 0 && <p class="row quiet">No agent has been active here lately.</p>}
            <AgentRows agents={agents} />
          </div>
        )
      })}
    </div>
  )
}

export function Presence({ computer: { online, lastSeenAt } }: { computer: Computer }) {
  if (online) return <p class="meta online">Online</p>
  if (!lastSeenAt) return <p class="meta">Never connected</p>
  return (
    <p class="meta">
      Asleep or offline{' '}
      <span class="seen">
        seen <Age time={lastSeenAt} />
      </span>
    </p>
  )
}

export function AgentRows({ agents, located }: { agents: Agent[]; located?: boolean }) {
  const { kinds } = useHost()
  return (
    <ul class="rows">
      {agents.map((agent) => (
        <li key={`${agent.computer} ${agent.id}`}>
          <Link to={agentAddress(agent)} class="row pictured">
            <Avatar name={agent.name} />
            <strong class="name">{agent.name}</strong>
            <Badge state={agent.state} />
            <span class="preview">{preview(agent)}</span>
            <span class="meta">
              {kindOf(agent, kinds).title}
              {located && ` · ${agent.computer}`}
              {agent.lastActiveAt && [' · ', <Age time={agent.lastActiveAt} />]}
            </span>
          </Link>
        </li>
      ))}
    </ul>
  )
}

/** What it is doing, or else what it last said, without Markdown's commonest marks. */
function preview({ state, lastAction, lastMessage }: Agent): string | undefined {
  if ((state === 'working' && lastAction) || !lastMessage)
    return lastAction?.replace(/^[a-z]+(_[a-z]+)+(?=:)/, sentenceCase)
  return lastMessage.replace(/\*\*|`+|(?<=^|\s)#+ /g, '').replace(/ ?\|[-:| ]*/g, ' · ')
}
