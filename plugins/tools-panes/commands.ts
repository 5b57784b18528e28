import type { PluginCommand, Static } from 'gangway-mcp/plugin'
import type { setUpAgents } from './tools/set-up.js'

type Result = Static<ReturnType<typeof setUpAgents>['output']>

export const commands: PluginCommand[] = [
  {
    name: 'agents setup',
    description: 'let Gangway answer coding agents’ prompts outside tmux',
    options: [
      { flags: '--computer <name>', description: 'the computer that they run on' },
      { flags: '--remove', description: 'put their settings back as they were' },
    ],
    async run({ computer, remove = false, json }, { call, printJson }) {
      const result = (await call('set_up_agents', { computer, remove })) as Result
      if (json) printJson(result)
      else
        for (const each of result.agents)
          console.log(describe(each, result.computer, remove === true))
    },
  },
]

function describe(
  { agent, files }: Result['agents'][number],
  computer: string,
  isRemoved: boolean,
) {
  const where = files.join(', ')
  if (isRemoved)
    return where
      ? `The hook is gone from ${where} on ${computer}.`
      : `${agent} on ${computer} had no hook.`
  return `The next prompts of ${agent} on ${computer} can be answered from Gangway. The hook is in ${where}, and --remove takes it out.`
}
