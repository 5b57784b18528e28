// The one place outside its own folder that names a kind of agent.
import claudeCode from './kinds/claude-code/index.js'
import codex from './kinds/codex/index.js'
import gemini from './kinds/gemini/index.js'
import grokBot from './kinds/grok-bot/index.js'
import grokCli from './kinds/grok-cli/index.js'
import opencode from './kinds/opencode/index.js'

export const BUILT_IN_KINDS = [grokBot, claudeCode, codex, gemini, grokCli, opencode]
