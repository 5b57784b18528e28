import type { Static } from 'typebox'
import { loadConfig } from '../config/config.js'
import type { Listed } from '../oversight/approvals.js'
import { callTool } from './control-client.js'
import { inert, printJson, shortTime, type CommonOptions } from './output.js'

type Approval = Static<typeof Listed>

export async function listApprovals(options: CommonOptions): Promise<void> {
  const { result } = await callTool(loadConfig(options.config), 'list_approvals')
  const approvals = result.approvals as Approval[]
  if (options.json) {
    printJson(approvals)
    return
  }
  if (approvals.length === 0) {
    console.log('Nothing waits for approval.')
    return
  }
  for (const approval of approvals) console.log(`${describe(approval)}\n`)
  console.log('Answer with `gangway approve ID` or `gangway deny ID`.')
}

export async function decide(
  tool: 'approve' | 'deny',
  id: string,
  options: CommonOptions,
): Promise<void> {
  const { result } = await callTool(loadConfig(options.config), tool, { id })
  if (options.json) {
    printJson(result)
    return
  }
  console.log(describe(result as Approval))
  if (tool === 'deny') console.log('\nDenied.')
  else
    console.log(
      '\nApproved, for one run. If the call has stopped waiting, its caller must send it again.',
    )
}

/** Each value is one line of JSON, so no part of it can pose as another field or another request. */
function describe({ id, account, tool, computer, reason, expiresAt, arguments: input }: Approval) {
  const fields = Object.entries(input).map(([name, value]) => `  ${name}: ${JSON.stringify(value)}`)
  const title = `${id}  ${account} asks to call ${tool} on ${computer}, until ${shortTime(expiresAt) ?? ''}`
  const why = reason === undefined ? [] : [`  (${reason})`]
  return [title, ...fields, ...why].map((line) => revealed(line.replaceAll('\n', '\\n'))).join('\n')
}

/** Besides what a terminal would obey, this shows what it would draw as nothing, or as a space. */
function revealed(text: string): string {
  const invisible = /(?! )[\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu
  const hex = (character: string) => (character.codePointAt(0) ?? 0).toString(16).padStart(4, '0')
  return inert(text).replace(invisible, (character) => `\\u${hex(character)}`)
}
