import { GangwayError, type PluginCommand } from 'gangway-mcp/plugin'
import { options as schema, strictest } from './options.js'
import { Policy } from './policy.js'

/** `gangway policy check` */
export const explain: PluginCommand['run'] = async (flags, context) => {
  const configured = context.readOptions('policy', schema)
  if (!configured)
    throw new GangwayError(
      'NOT_CONFIGURED',
      'The config has no rules.',
      'Add `policy` to its plugins.',
    )
  const { options, computers, mistake } = configured
  const computer = String(flags.computer ?? computers[0])
  if (!computers.includes(computer)) {
    const problem = `The config has no computer "${computer}".`
    throw new GangwayError('INVALID_ARGUMENTS', problem, `It has: ${computers.join(', ')}.`)
  }

  const policy = new Policy(options, mistake)
  const subject = { names: [String(flags.token ?? 'owner')], computer }
  const { findings } = policy.judgeCommand(context.args[0] ?? '', undefined, subject)
  const whole = policy.judgeTool('run_command', subject)
  if (whole !== 'allow')
    findings.unshift({
      text: 'run_command',
      verdict: whole,
      why: 'the rule for the whole tool says so',
    })
  const verdict = strictest(findings.map((finding) => finding.verdict)) ?? 'allow'

  if (flags.json) {
    context.printJson({ verdict, findings })
    return
  }
  console.log(`Verdict: ${verdict}\n`)
  if (findings.length === 0) console.log('No rule restricts it.')
  else
    context.printTable(
      ['VERDICT', 'PART', 'WHY'],
      findings.map((each) => [each.verdict, each.text, each.why]),
    )
}
