import { readFile } from 'node:fs/promises'
import escapeHtml from 'escape-html'
import type { FastifyInstance } from 'fastify'
import { describeKinds } from './kinds.js'

/** Chats keep a view by its URI. Raise the number when an old copy could not show today's results. */
const URI = 'ui://gangway/board-1'

/** Has `overview` shown as an MCP App, in the chats that can. */
export function addChatView({ gangway, agents }: FastifyInstance): void {
  gangway.addResources([
    {
      uri: URI,
      name: 'board',
      mimeType: 'text/html;profile=mcp-app',
      meta: { ui: { prefersBorder: true, availableDisplayModes: ['inline', 'fullscreen'] } },
      tool: 'overview',
      toolMeta: { ui: { resourceUri: URI }, 'ui/resourceUri': URI },
      async read() {
        const page = await readFile(new URL('chat.html', import.meta.url), 'utf8')
        // These travel in the page, since all that is in a result costs the model characters.
        const url = escapeHtml(gangway.publicUrl)
        const kinds = escapeHtml(JSON.stringify(describeKinds(agents.kinds)))
        return page.replace('<html ', () => `<html data-board="${url}" data-kinds="${kinds}" `)
      },
    },
  ])
}
