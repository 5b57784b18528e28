// A source of agents. Each file ~/workers/NAME.jsonl is one agent, and each of its lines is
// {"time": "<ISO time>", "role": "user" or "assistant", "text": "..."}.
import { basename } from 'node:path'
import fp from 'fastify-plugin'

const LOGS = '~/workers/*.jsonl'

/** @type {import('gangway-mcp/agents').AgentSource} */
const workers = {
  name: 'worker',

  // A token below control then reads these only through the agent tools, which mask secrets.
  logPaths: [LOGS],

  async list(computer) {
    const logs = await computer.files.scan([LOGS])
    return logs.map(({ path, modifiedAt }) => {
      const name = basename(path, '.jsonl')
      // `standing` makes a last message that ends in a question a need. `path` is for our own use.
      return { id: `worker-${name}`, name, lastActiveAt: modifiedAt, standing: true, path }
    })
  },

  // The gateway polls these on the computer, and reads an agent again when it has changed.
  watch: async () => [LOGS],

  async transcript(computer, { path }, { limit, cursor, since = '', query, maxTextChars }) {
    const { records, start } = await computer.files.tail(path, {
      limit,
      before: cursor === undefined ? undefined : Number(cursor) || 0,
      contains: query,
      maxTextChars,
      // A worker could make its log a link to a login file.
      guarded: 'secrets',
    })
    const items = records
      .filter(({ value }) => typeof value?.text === 'string' && value.time >= since)
      .map(({ value: { time, role, text }, offset }) => ({
        item: { time, role: role === 'user' ? role : 'assistant', text },
        cursor: String(offset),
      }))
    return { items, origin: 'log', path, nextCursor: start > 0 ? String(start) : undefined }
  },

  activity: async () => ({ items: [], origin: 'none' }),
}

export default fp(async (app) => app.agents.addSource(workers), {
  name: 'source-plugin',
  fastify: '5.x',
  dependencies: ['tools-agents'],
})
