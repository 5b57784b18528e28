// A stranger's plugin whose jobs run in the gateway.
import { once } from 'node:events'
import fp from 'fastify-plugin'
import { defineTool, GangwayError, JobState, Type } from 'gangway-mcp/plugin'

export default fp(async ({ gangway }) => {
  const jobs = gangway.addJobKind({
    tool: 'say',
    data: Type.Object({}),
    async result(job) {
      const said = (await job.output()).stdout
      if (said === 'No') throw new GangwayError('FORBIDDEN', 'It said no.', 'Ask nicely.')
      return { said, threw: job.error?.code }
    },
  })
  const say = defineTool({
    name: 'say',
    title: 'Say something',
    description: 'Says the text. With none, it waits until it is stopped.',
    effect: 'control',
    input: Type.Object({ text: Type.Optional(Type.String()) }),
    output: Type.Object({ job: Type.String(), state: JobState }),
    async run({ text }, context) {
      async function work(progress, signal) {
        if (text === '') throw new GangwayError('INVALID_ARGUMENTS', 'It is empty.', 'Say more.')
        if (text) return text
        progress('Waiting', 0.25)
        await once(signal, 'abort')
        throw signal.reason
      }
      const job = await jobs.start({ work, timeoutMs: 60_000, label: 'say', data: {} }, context)
      return { job, state: 'running' }
    },
  })
  gangway.addTools([say])
})
