import {
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  type McpServer,
} from '@modelcontextprotocol/server'
import type { Principal } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import { suggest } from '../schema/nearest.js'
import type { PluginIdentity, ToolRegistry } from '../tools/registry.js'
import type { Tool } from '../tools/tool.js'

type Server = McpServer['server']

/** A text that clients can fetch, such as the page of an MCP App. */
export interface Resource {
  uri: string
  name: string
  mimeType: string
  /** Published as its `_meta`. */
  meta?: object
  /** Only callers who may call this tool can see it. Default: those who have the plugin. */
  tool?: string
  /** Added to that tool's `_meta`, as to show it with this page. The tool may be another plugin's. */
  toolMeta?: object
  read(): string | Promise<string>
}

/** A ready-made request, which clients offer as a command. */
export interface Prompt {
  name: string
  title: string
  description: string
  arguments?: { name: string; description: string; required?: boolean }[]
  /** Only callers who may call this tool can see it. Default: those who have the plugin. */
  tool?: string
  text(args: Record<string, string | undefined>): string
}

interface Offered<Item> {
  item: Item
  plugin: PluginIdentity
}

/** The resources and prompts that plugins offer beside their tools. */
export class Catalog {
  readonly #resources = new Map<string, Offered<Resource>>()
  readonly #prompts = new Map<string, Offered<Prompt>>()

  constructor(private readonly tools: ToolRegistry) {}

  addResource(item: Resource, plugin: PluginIdentity): void {
    if (!URL.canParse(item.uri) || typeof item.name !== 'string' || typeof item.read !== 'function')
      throw new Error('a resource needs a uri, a name and a read function')
    if (this.#resources.has(item.uri)) throw new Error(`there is already a resource ${item.uri}`)
    this.#resources.set(item.uri, { item, plugin })
  }

  addPrompt(item: Prompt, plugin: PluginIdentity): void {
    if (typeof item.name !== 'string' || typeof item.text !== 'function')
      throw new Error('a prompt needs a name and a text function')
    if (this.#prompts.has(item.name)) throw new Error(`there is already a prompt "${item.name}"`)
    this.#prompts.set(item.name, { item, plugin })
  }

  /** A tool's `_meta`: its own, and what resources add. */
  metaOf({ name, meta }: Tool): object | undefined {
    let whole = meta
    for (const { item } of this.#resources.values())
      if (item.tool === name && item.toolMeta) whole = { ...whole, ...item.toolMeta }
    return whole
  }

  /** Has `server` answer for those that this caller may see. */
  serve(server: Server, principal: Principal): void {
    const isVisible = ({ item: { tool }, plugin }: Offered<{ tool?: string }>) =>
      tool === undefined
        ? (principal.plugins?.includes(plugin.name) ?? true)
        : this.tools.mayCall(tool, principal)
    if (this.#resources.size > 0)
      serveResources(server, [...this.#resources.values()].filter(isVisible))
    if (this.#prompts.size > 0) servePrompts(server, [...this.#prompts.values()].filter(isVisible))
  }
}

function serveResources(server: Server, resources: Offered<Resource>[]): void {
  const describe = ({ uri, mimeType, meta }: Resource) => ({
    uri,
    mimeType,
    ...(meta && { _meta: { ...meta } }),
  })
  server.registerCapabilities({ resources: {} })
  server.setRequestHandler('resources/templates/list', () => ({ resourceTemplates: [] }))
  server.setRequestHandler('resources/list', () => ({
    resources: resources.map(({ item }) => ({ name: item.name, ...describe(item) })),
  }))
  server.setRequestHandler('resources/read', async ({ params: { uri } }) => {
    const found = resources.find(({ item }) => item.uri === uri)
    if (!found) throw new ResourceNotFoundError(uri.slice(0, 1000))
    const text = await produce(found, () => found.item.read())
    return { contents: [{ ...describe(found.item), text }] }
  })
}

function servePrompts(server: Server, prompts: Offered<Prompt>[]): void {
  const invalid = (message: string) => new ProtocolError(ProtocolErrorCode.InvalidParams, message)
  server.registerCapabilities({ prompts: {} })
  server.setRequestHandler('prompts/list', () => ({
    prompts: prompts.map(({ item: { name, title, description, arguments: inputs } }) => ({
      name,
      title,
      description,
      arguments: inputs,
    })),
  }))
  server.setRequestHandler('prompts/get', async ({ params: { name, arguments: given = {} } }) => {
    const found = prompts.find(({ item }) => item.name === name)
    if (!found) {
      const names = prompts.map(({ item }) => item.name)
      throw invalid(`There is no prompt "${name.slice(0, 100)}". ${suggest(name, names)}`)
    }
    const { description, arguments: wanted = [] } = found.item
    const missing = wanted.find((each) => each.required && !given[each.name])
    if (missing) throw invalid(`The prompt ${name} needs ${missing.name}: ${missing.description}`)
    const text = await produce(found, () => found.item.text(given))
    return { description, messages: [{ role: 'user', content: { type: 'text', text } }] }
  })
}

/** The SDK sends a thrown message to the client, and only a `GangwayError` is meant for that. */
async function produce({ plugin }: Offered<unknown>, text: () => string | Promise<string>) {
  try {
    return await text()
  } catch (error) {
    const failed = (message: string) => new ProtocolError(ProtocolErrorCode.InternalError, message)
    if (error instanceof GangwayError) throw failed(error.toString())
    plugin.log.error({ err: error }, 'a resource or prompt failed')
    throw failed('INTERNAL: It failed inside the gateway. The gateway’s log has the cause.')
  }
}
