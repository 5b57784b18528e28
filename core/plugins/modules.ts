import { existsSync, readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { FastifyPluginAsync } from 'fastify'
import type { TObject } from 'typebox'
import type { Config } from '../config/config.js'
import { DEFAULT_PLUGINS } from '../config/schema.js'
import { codeOf } from '../../protocol/errors.js'
import { nearest } from '../schema/nearest.js'
import type { PluginCommand } from './gangway.js'

const BUILT_IN = new URL('../../plugins/', import.meta.url)
/** Several plugins share it and it guards files from all of them, so no config can leave it out. */
const REGISTRY = { name: 'agents', url: new URL('../../agents/plugin.js', import.meta.url) }

export interface PluginModule {
  default?: FastifyPluginAsync<object>
  options?: TObject
  commands?: PluginCommand[]
}

export function builtInPlugins(): string[] {
  return readdirSync(BUILT_IN)
}

/** A built-in plugin keeps its commands in a file of their own, so `--help` need not load the rest. */
export async function builtInCommands(): Promise<PluginCommand[]> {
  const files = builtInPlugins().map((name) => new URL(`${name}/commands.js`, BUILT_IN))
  const modules = await Promise.all(files.filter(existsSync).map(({ href }) => load(href)))
  return modules.flatMap(({ commands = [] }) => commands)
}

/** The keys under `plugins`, in the order in which they load. */
export function configuredPlugins(config: Config): string[] {
  return config.document.keys(['plugins']) ?? DEFAULT_PLUGINS
}

/** Every plugin that a gateway with this config has, in the order in which they load. */
export function loadedPlugins(config: Config): string[] {
  return [REGISTRY.name, ...configuredPlugins(config)]
}

/** Imports a plugin by its built-in name, its path, or its package's name. */
export async function importPlugin(name: string, config: Config): Promise<PluginModule> {
  if (name === REGISTRY.name) return load(REGISTRY.url.href)
  if (builtInPlugins().includes(name)) return load(new URL(`${name}/index.js`, BUILT_IN).href)
  if (/^[.~/]/.test(name)) {
    const path = config.resolvePath(name)
    if (!existsSync(path))
      throw new Error(`there is no file at ${path}. Paths are relative to the config.`)
    return load(pathToFileURL(createRequire(import.meta.url).resolve(path)).href)
  }
  const installed = await findPackage(name, config.resolvePath('.'))
  if (installed) return load(installed)
  const [similar] = nearest(name, builtInPlugins())
  const fix = similar
    ? `Did you mean "${similar}"?`
    : `Run \`npm install ${name}\` beside the config, or start a path with ./`
  throw new Error(`it is not built in, and no such package is installed. ${fix}`)
}

/** A package installed beside the config, or else beside Gangway. */
async function findPackage(name: string, folder: string): Promise<string | undefined> {
  // Node resolves only from the importing file, and `require` misses packages that are only ESM.
  const { resolve } = await import('import-meta-resolve')
  for (const importer of [pathToFileURL(join(folder, '/')).href, import.meta.url]) {
    try {
      return resolve(name, importer)
    } catch (error) {
      if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error
    }
  }
  return undefined
}

function load(specifier: string): Promise<PluginModule> {
  return import(specifier) as Promise<PluginModule>
}
