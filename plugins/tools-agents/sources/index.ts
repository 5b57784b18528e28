import { Type, type Static } from 'gangway-mcp/plugin'
import { claudeCode } from './claude-code/index.js'
import { codex } from './codex/index.js'
import { gemini } from './gemini/index.js'
import { grokBot, GrokBotOptions } from './grok-bot/index.js'
import { grokCli } from './grok-cli/index.js'
import { sessionOptions, sessionSource } from './sessions/index.js'
import type { AgentSource } from './source.js'

export const SourcesOptions = Type.Object(
  {
    'grok-bot': Type.Optional(GrokBotOptions),
    'claude-code': Type.Optional(sessionOptions(claudeCode)),
    codex: Type.Optional(sessionOptions(codex)),
    gemini: Type.Optional(sessionOptions(gemini)),
    'grok-cli': Type.Optional(sessionOptions(grokCli)),
  },
  {
    description: 'The kinds of agent to read. Default: all of them, in their usual folders.',
    default: { 'grok-bot': {}, 'claude-code': {}, codex: {}, gemini: {}, 'grok-cli': {} },
  },
)

export function createSources(options: Static<typeof SourcesOptions>): AgentSource[] {
  const sources = [
    options['grok-bot'] && grokBot(options['grok-bot']),
    options['claude-code'] && sessionSource(claudeCode, options['claude-code'].dir),
    options.codex && sessionSource(codex, options.codex.dir),
    options.gemini && sessionSource(gemini, options.gemini.dir),
    options['grok-cli'] && sessionSource(grokCli, options['grok-cli'].dir),
  ]
  return sources.filter((source) => source !== undefined)
}
