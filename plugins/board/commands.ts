import { GangwayError, type PluginCommand } from 'gangway-mcp/plugin'

export const commands: PluginCommand[] = [
  {
    name: 'board',
    description: 'print a one-time link that signs a browser in to the board',
    async run({ json }, { call, printJson }) {
      const link = await call('link_board').catch(explainAbsence)
      if (json) {
        printJson(link)
        return
      }
      const url = String(link.url)
      const { renderUnicodeCompact } = await import('uqr')
      console.log(`${renderUnicodeCompact(url, { border: 2 })}\n`)
      console.log(`This link signs one browser in to the board, within 15 minutes:\n\n  ${url}\n`)
    },
  },
  {
    name: 'demo',
    description: 'try Gangway and its board on sample agents',
    run: async ({ json }) => (await import('./demo/run.js')).runDemo(json === true),
  },
]

function explainAbsence(error: unknown): never {
  if (!(error instanceof GangwayError) || error.code !== 'UNKNOWN_TOOL') throw error
  const fix =
    'Add `board:` under plugins in the config and run `gangway reload`, or restart a gateway that is older than this command.'
  throw new GangwayError('INVALID_CONFIG', 'This gateway makes no links to a board.', fix)
}
