import { join } from 'node:path'
import { startGateway } from '#fixtures/gateway.js'
import { scratchFolder } from '#fixtures/processes.js'
import { claude, codex, grok, sessionId } from '#fixtures/session-logs.js'
import { medians, ms } from './measure.js'

const LOGS = 2000
const TURNS = 40
const ANSWER = 'The tests pass, and here is why. '.repeat(40)

/** Each is 60 to 90 kB. */
function writeLog(home, number) {
  const [id, title] = [sessionId(number), `Mend the test number ${number}`]
  const turns = (turn) => Array.from({ length: TURNS }, (_, at) => turn(number + at)).flat()
  const message = (type, text) => ({ type, content: [{ type: 'text', text }] })
  if (number % 3 === 0) {
    const turn = (at) => [claude.line('user', at, title), claude.line('assistant', at, ANSWER)]
    claude.write(join(home, '.claude'), id, turns(turn))
  } else if (number % 3 === 1) {
    const turn = (at) => [
      codex.item(at, message('UserMessage', title)),
      codex.item(at, message('AgentMessage', ANSWER)),
    ]
    codex.write(join(home, '.codex'), id, turns(turn))
  } else {
    const turn = (at) => [
      grok.chunk(at, 'user_message', title),
      grok.chunk(at, 'agent_message', ANSWER),
    ]
    grok.write(join(home, '.grok'), id, turns(turn), { generated_title: title })
  }
}

export default async function logs(bench) {
  const home = scratchFolder(bench)
  for (let number = 0; number < LOGS; number++) writeLog(home, number)
  const plugins = { 'tools-agents': null }
  const gateway = await startGateway(bench, { via: 'tunnel', home, plugins })
  const list = async () => {
    const { total, agents } = await gateway.call('list_agents')
    if (total !== LOGS || !agents.every(({ lastAction }) => lastAction)) {
      throw new Error('The list is incomplete')
    }
  }
  const [first] = await medians([list], { runs: 1, warmUp: 0 })
  const [later] = await medians([list], { runs: 9, warmUp: 0 })
  bench.report({
    what: '`list_agents` over 2,000 Claude Code, Codex and Grok CLI logs, through the tunnel',
    measured: `${ms(later)} (the first call ${ms(first)})`,
    target: '1000 ms',
    met: Math.max(first, later) <= 1000,
  })

  const { agents } = await gateway.call('list_agents')
  const readBy = (agent) => () => gateway.call('agent_transcript', { agent, limit: 5 })
  const [byName] = await medians([readBy(agents[0].name)], { runs: 50 })
  bench.report({
    what: '`agent_transcript` of one of those, by name',
    measured: ms(byName),
    target: '50 ms',
    met: byName <= 50,
  })
}
