import type { FastifyInstance } from 'fastify'
import fp from 'fastify-plugin'
import { defineTool, Type, type Static } from 'gangway-mcp/plugin'
import { address } from './addresses.js'
import { readChanges } from './changes.js'
import { addChatView } from './chat-view.js'
import { findAgent } from './find-agent.js'
import { describeKinds, Kinds } from './kinds.js'
import { pageRoutes } from './page.js'
import { OPTIONAL_TOOLS } from './protocol.js'
import type { Board } from './public.js'
import { Push } from './push.js'
import { toolRoutes } from './routes.js'
import { sessionRoutes } from './sessions.js'
import { SignInLinks } from './sign-in-links.js'

export const options = Type.Object({
  pushServices: Type.Array(Type.String({ pattern: '^https?://[^/\\s]+/?$' }), {
    default: [],
    description:
      'Origins that may be sent Web Push, such as https://push.example.com, besides those of Apple, Google, Microsoft and Mozilla.',
  }),
})

export type BoardTool =
  ReturnType<typeof describeBoard | typeof findAgent> | typeof readChanges | Push['tools'][number]

export default fp<Static<typeof options>>(
  async (app, { pushServices }) => {
    const { gangway } = app
    const urlOf = (...parts: string[]) => `${gangway.publicUrl}/${address(...parts)}`
    const push = new Push(gangway, pushServices)
    const links = new SignInLinks(gangway)

    gangway.needs.setUrl(({ id }) => urlOf('need', id))
    gangway.addTools([describeBoard(app, push), findAgent(app.agents), links.tool, ...push.tools])
    await app.register(pageRoutes)
    await app.register(sessionRoutes, { links })
    await app.register(toolRoutes)

    app.addHook('onReady', async () => {
      links.dropThoseOfAddresses()
      if (app.hasPlugin('tools-agents')) addChatView(app)
      // A gateway that was set up to read no files reads none for the board either.
      if (app.hasPlugin('tools-shell')) gangway.addTools([readChanges])
    })

    const board: Board = {
      desktopUrl: ({ computer, display, agentId }) =>
        agentId
          ? urlOf('agent', computer, agentId, 'desktop')
          : urlOf('desktop', computer, display),
      tasksUrl: ({ computer, agentId }) => urlOf('agent', computer, agentId, 'tasks'),
    }
    app.decorate('board', board)
  },
  { name: 'board', fastify: '5.x' },
)

function describeBoard({ gangway, agents }: FastifyInstance, push: Push) {
  return defineTool({
    name: 'describe_board',
    title: 'Describe the board',
    description:
      'Tells the board’s page about its session, the kinds of agent, and which of its tools are loaded.',
    effect: 'read',
    ownerOnly: true,
    input: Type.Object({}),
    output: Type.Object({
      tools: Type.Array(Type.String()),
      kinds: Kinds,
      paused: Type.Boolean(),
      restored: Type.Boolean({ description: 'It is paused because it came from a backup.' }),
      session: Type.String({ description: 'Its id among the tokens.' }),
      subscribed: Type.Boolean({ description: 'To Web Push.' }),
      pushKey: Type.String({ description: 'The public key to subscribe with.' }),
    }),
    run: async (_, context) => ({
      tools: OPTIONAL_TOOLS.filter((tool) => context.mayCall(tool)),
      kinds: describeKinds(agents.kinds),
      paused: gangway.paused,
      restored: gangway.pausedBy === 'restore',
      session: context.caller.id,
      subscribed: push.isSubscribed(context.caller.id),
      pushKey: (await push.keys()).publicKey,
    }),
  })
}
