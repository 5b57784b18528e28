// A new kind of agent: scribe.js, in this folder. With this one file it is listed, read, started and
// answered like the built-in kinds, and its pane and its log are one agent.
import { fileURLToPath } from 'node:url'
import fp from 'fastify-plugin'
import { defineAgent, sessionLogs } from 'gangway-mcp/agents'

const STEPS = { asked: 'prompt', said: 'reply', failed: 'error', done: 'end' }

const scribe = defineAgent({
  name: 'scribe',
  title: 'Scribe',
  home: { usual: '~/.scribe' },
  // read_file refuses its login, and below control its logs too, which the agent tools show masked.
  secrets: { logins: ['login.json'], logs: ['sessions'] },

  // Each file is one agent, whose id is the file's name. Each line is {"time", "event", "text"}.
  logs: sessionLogs({
    files: 'sessions/*.jsonl',
    decode: ({ event, text }) => STEPS[event] && { kind: STEPS[event], text },
  }),

  // It holds its log open. That is the link between a pane and a session.
  process: { path: '(^|/)scribe\\.js$', openFile: '/sessions/([\\w-]+)\\.jsonl$' },

  screen: {
    blocked: [{ screen: '^Keep this\\?$' }],
    working: [{ screen: '^Writing…$' }],
    idle: [{ composer: true }],
    prompt: '^> ?',
  },

  // The program must be on the computer. This path suits one with the local transport.
  start: { command: [process.execPath, fileURLToPath(new URL('scribe.js', import.meta.url))] },
})

export default fp(async (app) => app.agents.add(scribe), { name: 'agent-plugin', fastify: '5.x' })
