// Lets a test raise and clear needs, and notes the reads and answers of a pane that is not there.
import fp from 'fastify-plugin'
import { defineTool, Type } from 'gangway-mcp/plugin'

const Anything = Type.Object({}, { additionalProperties: true })
const tool = (name, effect, run) =>
  defineTool({
    name,
    title: name,
    description: name,
    effect,
    input: Anything,
    output: Anything,
    run,
  })

export default fp(async ({ gangway }) => {
  const [reads, answers] = [[], []]
  const about = { kind: 'question', computer: 'bots', audience: { tool: 'raise' } }
  gangway.addTools([
    tool('raise', 'control', (need) => gangway.needs.raise({ ...about, ...need }) ?? {}),
    tool('clear', 'control', ({ key }) => gangway.needs.clear(key) ?? {}),
    tool('read_pane', 'read', () => ({ text: `read ${reads.push(performance.now())}` })),
    tool('answer_pane', 'control', (input) => answers.push(input) && { outcome: 'answered' }),
    tool('pane_calls', 'read', () => ({ reads, answers })),
  ])
})
