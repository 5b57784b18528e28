// The tools that the page calls. Their types come from their schemas, so a change to one is checked
// against the page. Only types are imported: none of the gateway's code may reach the browser.
import type { CoreTool, Static } from 'gangway-mcp/plugin'
import type { AgentTool } from '../../tools-agents/public.js'
import type { DesktopTool } from '../../tools-desktop/public.js'
import type { PaneTool } from '../../tools-panes/public.js'
import type { RequestFileTool } from '../../tools-shell/public.js'
import type { BoardTool } from '../index.js'

type Tool = CoreTool | BoardTool | AgentTool | PaneTool | DesktopTool | RequestFileTool
export type ToolName = Tool['name']

export type Results = { [Each in Tool as Each['name']]: Static<Each['output']> }

/** The inputs that the page leaves to their defaults. A schema's type does not show which have one. */
type Defaulted =
  | 'since'
  | 'waitMs'
  | 'limit'
  | 'includeTools'
  | 'lines'
  | 'close'
  | 'remove'
  | 'button'
  | 'count'
  | 'ifExists'
  | 'expiresMs'
type AsSent<Input> = Omit<Input, Defaulted> & Partial<Input> & { computer?: string }
export type Inputs = { [Each in Tool as Each['name']]: AsSent<Static<Each['input']>> }

/** The gateway refuses a key that it does not know. By itself, TypeScript would let one in by a spread. */
export type Exactly<Given, Input> = Given & Record<Exclude<keyof Given, keyof Input>, never>

export type Board = Results['describe_board']
export type Kind = Board['kinds'][number]
export type Overview = Results['overview']
export type Need = Overview['needs'][number]
export type Option = NonNullable<Need['options']>[number]
export type Job = Overview['jobs'][number]
export type Computer = Overview['computers'][number]
/** An active one, or one from the whole list. */
export type Agent = (Overview | Results['list_agents'])['agents'][number]
export type Entry = Results['agent_transcript']['entries'][number]
export type Task = Results['agent_replies']['tasks'][number]
export type ChangedFile = Results['read_changes']['files'][number]
export type Check = Results['status']['checks'][number]
export type Approval = Results['list_approvals']['approvals'][number]
export type Token = Results['list_tokens']['tokens'][number]
export type AuditEntry = Results['read_audit']['entries'][number]
