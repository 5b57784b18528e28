import type { ComponentChildren } from 'preact'
import { address } from '../../addresses.js'
import { useHost } from '../host.js'
import type { Agent } from '../tools.js'

export function agentAddress({ computer, id }: Pick<Agent, 'computer' | 'id'>, ...tab: string[]) {
  return address('agent', computer, id, ...tab)
}

/** Leads to a place on the board, from the board itself or from a chat. */
export function Link(props: { to: string; class?: string; children: ComponentChildren }) {
  const { chat } = useHost()
  const leave = (event: Event) => {
    event.preventDefault()
    chat?.open(props.to)
  }
  return (
    <a href={props.to} class={props.class} onClick={chat && leave}>
      {props.children}
    </a>
  )
}
