// Two sources that list an agent whose log, ~/SOURCE.jsonl, need not exist. Only one has `recent`.
import fp from 'fastify-plugin'

function source(name) {
  const log = `~/${name}.jsonl`
  async function read(computer) {
    const { records } = await computer.files.tail(log, { limit: 5 })
    return { items: records.map(({ value }) => ({ item: value, cursor: '' })), origin: 'log' }
  }
  return { name, list: async () => [{ id: name, name }], transcript: read, activity: read }
}

export default fp(
  async (app) => {
    const withRecent = source('with-recent')
    withRecent.recent = async (computer) => {
      const { items } = await withRecent.transcript(computer)
      return { messages: items.map(({ item }) => item) }
    }
    app.agents.addSource(withRecent)
    app.agents.addSource(source('plain'))
  },
  { name: 'no-log-plugin', dependencies: ['tools-agents'] },
)
