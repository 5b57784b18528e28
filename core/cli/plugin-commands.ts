import { Option, type Command } from 'commander'
import { loadConfig } from '../config/config.js'
import type { PluginCommand } from '../plugins/gangway.js'
import * as modules from '../plugins/modules.js'
import type { CommonOptions } from './output.js'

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
  const command = program.command(declared.name).description(declared.description)
  for (const { flags, description, required = false, repeats } of declared.options ?? []) {
    const option = new Option(flags, description).makeOptionMandatory(required)
    if (repeats)
      option.argParser((value, earlier: string[] | undefined) => [...(earlier ?? []), value])
    command.addOption(option)
  }
  command.action(() => declared.run(command.optsWithGlobals()))
}
