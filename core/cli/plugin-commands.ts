import { Option, type Command } from 'commander'
import { localUrl } from '../config/address.js'
import { isChosen, loadConfig } from '../config/config.js'
import { DEFAULT_COMPUTERS } from '../config/schema.js'
import { wasServed } from '../config/trust.js'
import type { PluginCommand } from '../plugins/gangway.js'
import * as modules from '../plugins/modules.js'
import { callTool } from './control-client.js'
import { printJson, printTable, type CommonOptions } from './output.js'

/**
 * Adds the plugins' commands. Finding those of other people's plugins runs their code, so it is done only
 * until `wanted` is found, and not for a config that merely lies in the current folder.
 */
export async function addPluginCommands(
  program: Command,
  wanted: string | undefined,
  options: CommonOptions,
) {
  const has = (name: string) => program.commands.some((command) => command.name() === name)
  for (const command of await modules.builtInCommands()) add(program, command)
  if (wanted === undefined || has(wanted)) return
  const config = loadConfig(options.config)
  const builtIn = modules.builtInPlugins()
  const others = modules.configuredPlugins(config).filter((name) => !builtIn.includes(name))
  if (others.length > 0 && !isChosen(config, options.config) && !wasServed(config)) {
    console.error(
      'The gangway.yaml in this folder has not been served, so its plugins were not loaded. For a command of theirs, add --config gangway.yaml.',
    )
    return
  }
  for (const plugin of others) {
    if (has(wanted)) return
    // A plugin that cannot load is reported by `serve`. It should not hide another's commands.
    const module = await modules.importPlugin(plugin, config).catch(() => undefined)
    for (const command of module?.commands ?? []) if (!has(command.name)) add(program, command)
  }
}

function add(program: Command, declared: PluginCommand): void {
  const [first = '', second] = declared.name.split(' ')
  const top = program.commands.find((each) => each.name() === first) ?? program.command(first)
  const command = second === undefined ? top : top.command(second)
  if (!top.description()) top.description(second ? `${second}: ${declared.description}` : '')
  command.description(declared.description)
  for (const { name, description } of declared.arguments ?? []) command.argument(name, description)
  for (const { flags, description, required = false, repeats } of declared.options ?? []) {
    const option = new Option(flags, description).makeOptionMandatory(required)
    if (repeats)
      option.argParser((value, earlier: string[] | undefined) => [...(earlier ?? []), value])
    command.addOption(option)
  }
  const config = () => loadConfig(program.opts<CommonOptions>().config)
  command.action(() =>
    declared.run(command.optsWithGlobals(), {
      args: command.args,
      call: async (tool, input) => (await callTool(config(), tool, input)).result,
      get localUrl() {
        return localUrl(config().listen)
      },
      readOptions(plugin, schema) {
        const loaded = config()
        if (!modules.configuredPlugins(loaded).includes(plugin)) return undefined
        const { document } = loaded
        return {
          options: document.read(['plugins', plugin], schema),
          computers: document.keys(['computers']) ?? Object.keys(DEFAULT_COMPUTERS),
          mistake: (path, text) => document.mistake(['plugins', plugin, ...path], text),
        }
      },
      printTable,
      printJson: (value) => printJson(value),
    }),
  )
}
