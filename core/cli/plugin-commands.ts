import { Option, type Command } from 'commander'
import { localUrl } from '../config/address.js'
import { loadConfig } from '../config/config.js'
import { DEFAULT_COMPUTERS } from '../config/schema.js'
import type { PluginCommand } from '../plugins/gangway.js'
import * as modules from '../plugins/modules.js'
import { callTool } from './control-client.js'
import { printJson, printTable, type CommonOptions } from './output.js'

/** Adds the plugins' commands. Other people's plugins are loaded only until `wanted` is found. */
export async function addPluginCommands(
  program: Command,
  wanted: string | undefined,
  options: CommonOptions,
) {
  const has = (name: string | undefined) =>
    program.commands.some((command) => command.name() === name)
  for (const command of await modules.builtInCommands()) add(program, command)
  if (has(wanted)) return
  try {
    const config = loadConfig(options.config)
    for (const plugin of modules.configuredPlugins(config)) {
      if (has(wanted) || modules.builtInPlugins().includes(plugin)) continue
      // A plugin that cannot load is reported by `serve`. It should not break `--help`.
      const module = await modules.importPlugin(plugin, config).catch(() => undefined)
      for (const command of module?.commands ?? []) if (!has(command.name)) add(program, command)
    }
  } catch (error) {
    if (wanted !== undefined && wanted !== 'help') throw error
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
