import Type, { type Static } from 'typebox'

const Strings = (description: string) => Type.Array(Type.String(), { default: [], description })
const Section = (description: string) => Type.Optional(Type.Unknown({ description }))

export const DEFAULT_DATA_DIR = '~/.local/share/gangway'

/** The top of the config. The three sections are checked by those who use them. */
export const Settings = Type.Object({
  listen: Type.String({
    default: '127.0.0.1:7420',
    description: 'HOST:PORT to serve HTTP on. GANGWAY_LISTEN overrides it.',
  }),
  publicUrl: Type.Optional(
    Type.String({ description: 'Where clients reach the gateway. Default: http://<listen>.' }),
  ),
  dataDir: Type.String({
    default: DEFAULT_DATA_DIR,
    description: 'The folder for the database and keys, relative to this file.',
  }),
  allowedHosts: Strings('Host names to answer to, besides that of publicUrl and loopback.'),
  allowedOrigins: Strings('Origins of web pages that may call /mcp, besides publicUrl.'),
  logLevel: Type.Enum(['debug', 'info', 'warn', 'error', 'silent'], {
    default: 'info',
    description: 'How much the gateway logs to standard error.',
  }),
  callsPerToken: Type.Integer({
    minimum: 1,
    maximum: 10_000,
    default: 500,
    description: 'How many calls each token may have running at once.',
  }),
  audit: Type.Object(
    {
      retentionDays: Type.Integer({
        minimum: 1,
        maximum: 36_500,
        default: 90,
        description: 'How long audit entries are kept.',
      }),
    },
    { default: {} },
  ),
  auth: Section('Sign-in, for claude.ai.'),
  plugins: Section('Built-in names, npm packages or paths, each with its options.'),
  computers: Section('The computers, by name. The first is the default.'),
})

/** What every computer takes. Its transport adds keys of its own. */
export const ComputerSettings = Type.Object({
  transport: Type.String({ description: 'How it is reached: local, ssh, relay, or a plugin’s.' }),
  env: Type.Record(Type.String(), Type.String(), {
    default: {},
    description: 'Added to the environment of everything that runs there. HOME decides ~.',
  }),
  node: Type.Optional(Type.String({ description: 'Its Node binary. Default: the one on PATH.' })),
  identity: Type.Optional(
    Type.Object({
      file: Type.String({
        default: '/etc/machine-id',
        description: 'The file that holds its machine id.',
      }),
      expect: Type.Optional(
        Type.String({ minLength: 1, description: 'Its id. Default: pinned at first contact.' }),
      ),
    }),
  ),
  denyRead: Strings('More globs that read_file refuses.'),
  allowRead: Type.Optional(
    Type.Array(Type.String(), {
      description: 'If set, the only folders that read_file and list_dir may enter.',
    }),
  ),
})
export type ComputerSettings = Static<typeof ComputerSettings>

export const DEFAULT_PLUGINS = [
  'transport-local',
  'tools-shell',
  'tools-agents',
  'tools-desktop',
  'tools-imagine',
  'tools-panes',
  'board',
]

export const DEFAULT_COMPUTERS = { here: { transport: 'local' } }
