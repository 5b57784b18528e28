#!/usr/bin/env node
// Commands import what they need only when they run: the whole gateway takes over a second to load.
import { Command, CommanderError, Option } from 'commander'
import { SCOPES } from '../auth/caller.js'
import { GangwayError } from '../../protocol/errors.js'
import { explainStoreError } from '../store/failure.js'
import { version } from '../version.js'
import { parseCount, parseExpiry, parseList } from './arguments.js'
import type { CommonOptions } from './output.js'

const USAGE_CODES = ['INVALID_CONFIG', 'INVALID_ARGUMENTS', 'UNKNOWN_TOOL']

const program = new Command('gangway')
  .description('An MCP gateway that lets Claude supervise agents on another computer.')
  .version(version)
  .option(
    '--config <FILE>',
    'else $GANGWAY_CONFIG, ./gangway.yaml or ~/.config/gangway/gangway.yaml',
  )
  .option('--json', 'print JSON')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(add --help for usage)')
  .exitOverride()

const common = () => program.opts<CommonOptions>()

program
  .command('serve')
  .description('run the gateway')
  .action(async () => (await import('./serve.js')).serve(common()))

program
  .command('init')
  .description('write a commented config; never overwrites')
  .action(async () => (await import('./init.js')).init(common()))

const token = program.command('token').description('make, list and revoke tokens')
token
  .command('create')
  .description('make a bearer token, and show it once')
  .requiredOption('--name <NAME>', 'who it is for, as the audit log will show')
  .addOption(new Option('--scope <SCOPE>', 'what it may do').choices(SCOPES).default('read'))
  .option('--plugins <A,B>', 'keep only these plugins’ tools', parseList)
  .option('--computers <A,B>', 'allow only these computers', parseList)
  .option('--expires <AGE>', 'its lifetime, such as 12h or 30d (default: no end)', parseExpiry)
  .option('--remote', 'for the URL published through a relay, and nowhere else')
  .action(async (options: import('./token.js').CreateOptions) =>
    (await import('./token.js')).createToken({ ...common(), ...options }),
  )
token
  .command('list')
  .description('list tokens and sign-in grants')
  .action(async () => (await import('./token.js')).listTokens(common()))
token
  .command('revoke')
  .description('end a token or grant, its running calls and what it has queued')
  .argument('<ID|NAME>', 'from `gangway token list`')
  .option('--cancel-work', 'also end its jobs', false)
  .action(async (given: string, options: { cancelWork: boolean }) =>
    (await import('./token.js')).revokeToken(given, { ...common(), ...options }),
  )

program
  .command('pause')
  .description('refuse every call that acts, and hold queued work')
  .option('--cancel', 'also end running calls and jobs', false)
  .action(async (options: { cancel: boolean }) =>
    (await import('./pause.js')).pause({ ...common(), ...options }),
  )
program
  .command('resume')
  .description('end a pause')
  .action(async () => (await import('./pause.js')).resume(common()))

program
  .command('approvals')
  .description('show the calls that wait for your approval')
  .action(async () => (await import('./approvals.js')).listApprovals(common()))
for (const [name, description] of [
  ['approve', 'let a waiting call run, once'],
  ['deny', 'refuse a waiting call'],
] as const) {
  program
    .command(name)
    .description(description)
    .argument('<ID>', 'from `gangway approvals`')
    .action(async (id: string) => (await import('./approvals.js')).decide(name, id, common()))
}

program
  .command('enroll')
  .description('print the command that links a computer to this gateway')
  .argument('<COMPUTER>', 'its name in the config')
  .option('--reset', 'forget its old keys and identity', false)
  .action(async (computer: string, options: { reset: boolean }) =>
    (await import('./enroll.js')).enroll(computer, { ...common(), ...options }),
  )

program
  .command('status')
  .description('ask the running gateway what works, and how to fix what does not')
  .action(async () => (await import('./status.js')).status(common()))

program
  .command('call')
  .description('call a tool on the running gateway')
  .argument('<TOOL>', 'such as list_agents')
  .argument('[JSON]', `its arguments, such as '{"command":"uptime"}', or - for standard input`)
  .action(async (tool: string, json: string | undefined) =>
    (await import('./call.js')).call(tool, json, common()),
  )

program
  .command('audit')
  .description('show the newest calls, oldest first')
  .option('--since <TIME>', 'an age such as 12h, or a local date or time such as 2026-12-01T09:00')
  .option('--until <TIME>', 'the same; a date includes that whole day')
  .option('--computer <NAME>', 'only this computer')
  .option('--tool <TOOL>', 'only this tool')
  .option('--account <ACCOUNT>', 'only this token name, token id or address')
  .option('--limit <N>', 'how many', parseCount, 50)
  .option('--verify', 'check that no entry was edited, removed or inserted')
  .option('--head <HASH>', 'also check that the log still holds a head from earlier')
  .action(async (query: import('./audit.js').AuditOptions) =>
    (await import('./audit.js')).audit({ ...common(), ...query }),
  )

program
  .command('reload')
  .description('apply the config to the running gateway, if it is valid')
  .action(async () => (await import('./reload.js')).reload(common()))

program
  .command('backup')
  .description('write the data folder to one archive, even while the gateway runs')
  .argument('<FILE>', 'such as gangway.tar.gz; never overwritten')
  .action(async (file: string) => (await import('./backup.js')).backup(file, common()))
program
  .command('restore')
  .description('unpack a backup into an empty data folder')
  .argument('<FILE>', 'from `gangway backup`')
  .action(async (file: string) => (await import('./backup.js')).restore(file, common()))

// As in `gangway audit | head`, or when whatever collects the gateway's log has gone.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined)

try {
  const words = process.argv.slice(2)
  if (!words.some((word) => /^(-V|--version)$/.test(word))) {
    const [first, second] = program.parseOptions(words).operands
    const wanted = first === 'help' ? second : first
    if (!program.commands.some((command) => command.name() === wanted))
      await (await import('./plugin-commands.js')).addPluginCommands(program, wanted, common())
  }
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError) {
    process.exit(error.exitCode === 0 ? 0 : 2)
  }
  const failure = explainStoreError(error) ?? error
  if (!(failure instanceof GangwayError)) throw error
  console.error(failure.toString())
  process.exit(USAGE_CODES.includes(failure.code) ? 2 : 1)
}
