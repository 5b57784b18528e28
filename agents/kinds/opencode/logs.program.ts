// Reads from opencode's service. Its database also holds the owner's logins, so that is left alone.
import { defineProgram, type ProgramContext } from 'gangway-mcp/program'
import { Service, stateFolder } from './channel/service.js'

export const run = defineProgram({
  /** Null while the service is not running. */
  async get({ home, path }: { home: string; path: string }, context: ProgramContext) {
    const service = await Service.find(stateFolder(context.resolve(home), context))
    return (await service?.get(path)) ?? null
  },
})
