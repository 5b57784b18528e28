import fp from 'fastify-plugin'
import { Type, type Static } from 'gangway-mcp/plugin'
import { askGrok } from './ask-grok.js'
import { grokImage, grokVideo } from './media-tools.js'
import { grokCheck } from './status.js'

export const options = Type.Object({
  grok: Type.Optional(
    Type.String({
      minLength: 1,
      description:
        'The Grok CLI on the computer: a path, or a name on PATH. Default: ~/.grok/bin/grok, else grok on PATH.',
    }),
  ),
})

export default fp<Static<typeof options>>(
  async (app, { grok }) => {
    const { gangway } = app
    gangway.addTools([askGrok(gangway, grok), grokImage(app, grok), grokVideo(app, grok)])
    gangway.addCheck(grokCheck(grok))
  },
  { name: 'tools-imagine', fastify: '5.x' },
)
