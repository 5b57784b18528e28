import fp from 'fastify-plugin'
import { escapeGlob, Type, type Static } from 'gangway-mcp/plugin'
import { checkDesktop } from './checks.js'
import { DisplayName, displayChooser } from './choose.js'
import { desktopTools } from './tools.js'

export const options = Type.Object({
  display: Type.Optional(
    DisplayName(
      'The display for a call that names neither agent nor display, such as ":0". Default: the only one running.',
    ),
  ),
  xauthority: Type.Optional(
    Type.String({
      minLength: 1,
      description:
        'The Xauthority file on the computer. Default: $XAUTHORITY there, else ~/.Xauthority.',
    }),
  ),
})

export default fp<Static<typeof options>>(
  async (app, settings) => {
    // Looked up for each call, since the board may load later or not at all.
    const services = () => ({
      agents: app.agents,
      board: app.hasDecorator('board') ? app.board : undefined,
    })
    app.gangway.addTools(desktopTools(displayChooser(settings, services)))
    app.gangway.addCheck((computer) => checkDesktop(computer, settings.display))
    app.gangway.addSecretPaths([
      '**/{.Xauthority,Xauthority}',
      ...(settings.xauthority === undefined ? [] : [escapeGlob(settings.xauthority)]),
    ])
  },
  { name: 'tools-desktop', fastify: '5.x' },
)
