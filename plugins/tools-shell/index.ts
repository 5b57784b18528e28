import fp from 'fastify-plugin'
import { Type } from 'gangway-mcp/plugin'
import { editFile } from './edit/tool.js'
import { listDir, readFile, writeFile } from './file-tools.js'
import { commandJob, runCommand } from './run-command.js'
import { ripgrepCheck, Searches } from './search/searches.js'
import { searchFiles } from './search/tool.js'
import { copyFile } from './transfer/copy.js'
import { Links } from './transfer/links.js'
import { linkRoutes, LinkServer } from './transfer/routes.js'
import { requestFile, shareFile, sharing } from './transfer/tools.js'

export const options = Type.Object({})

export default fp(
  async (app) => {
    const { gangway } = app
    gangway.addTools([runCommand(gangway.addJobKind(commandJob))])
    gangway.addTools([readFile, writeFile, listDir, editFile, searchFiles(new Searches())])
    gangway.addCheck(ripgrepCheck)

    const links = new Links(gangway)
    const share = sharing(links)
    gangway.addTools([copyFile(gangway), shareFile(share), requestFile(links)])
    app.decorate('shareFile', share)
    await app.register(linkRoutes, { server: new LinkServer(gangway, links) })
  },
  { name: 'tools-shell', fastify: '5.x' },
)
