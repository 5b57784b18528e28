import { GangwayError, type PluginCommand } from 'gangway-mcp/plugin'

interface Report {
  name: string
  ok: boolean
  detail: string
}

const test: PluginCommand = {
  name: 'notices test',
  description: 'send one notice to each destination',
  async run({ json }, { call, printJson, printTable }) {
    const result = await call('test_notices').catch((error: unknown) => {
      if (error instanceof GangwayError && error.code === 'UNKNOWN_TOOL')
        return { destinations: [] }
      throw error
    })
    const reports = result.destinations as Report[]
    if (reports.length === 0) {
      const fix = 'List one under `notices: to:` in the config, and run `gangway reload`.'
      throw new GangwayError('INVALID_CONFIG', 'Notices have no destination.', fix)
    }
    if (reports.some(({ ok }) => !ok)) process.exitCode = 1
    if (json) {
      printJson(result)
      return
    }
    printTable(
      ['DESTINATION', 'RESULT', 'DETAIL'],
      reports.map(({ name, ok, detail }) => [name, ok ? 'ok' : 'FAIL', detail]),
    )
  },
}

export const commands = [test]
