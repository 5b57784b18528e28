// What a build offers to programs and people, and whether a later build still offers it.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { run } from '#fixtures/processes.js'

/** The usage line and flags of `gangway` and each of its subcommands, read from their help. */
export async function commandsOf(gateway, words = []) {
  const { stdout } = await gateway.cli(...words, '--help')
  const [head, list = ''] = stdout.split('\nCommands:\n')
  const flags = [...head.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)( <)?/gm)].flatMap(
    ([, short, long, value]) => [short ?? [], value ? `${long} VALUE` : long].flat(),
  )
  const [usage] = head.split('\n')
  const own = {
    flags,
    requiredArguments: usage.match(/<\w+/g)?.length ?? 0,
    allArguments: usage.match(/[<[](?!options|command)\w+/g)?.length ?? 0,
  }
  const names = [...list.matchAll(/^ {2}(?!help\b)([a-z][\w-]*)/gm)].map(([, name]) => name)
  const below = await Promise.all(names.map((name) => commandsOf(gateway, [...words, name])))
  return Object.assign({ [['gangway', ...words].join(' ')]: own }, ...below)
}

/** The names that each entry of the package at `root` exports. */
export async function exportsOf(root) {
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const entries = Object.entries(exports).filter(([, target]) => target.types)
  const names = async ([path, { types }]) => {
    const entry = path.slice(2)
    const sourceFile = types.replace('dist/', '').replace('.d.ts', '.ts')
    return [entry, await namesIn(root, entry, sourceFile)]
  }
  return Object.fromEntries(await Promise.all(entries.map(names)))
}

/** Values come from the build, and types from the source. */
async function namesIn(root, entry, sourceFile) {
  const script = `console.log(JSON.stringify(Object.keys(await import('gangway-mcp/${entry}'))))`
  const { stdout } = await run([process.execPath, '--input-type=module', '-e', script], {
    cwd: root,
  })
  const source = readFileSync(join(root, sourceFile), 'utf8')
  const listed = [...source.matchAll(/^export (?:type )?\{([^}]*)\}/gm)]
    .flatMap(([, list]) => list.split(','))
    .flatMap((item) => /\w+$/.exec(item.trim()) ?? [])
  const declared = [...source.matchAll(/^export interface (\w+)/gm)].map(([, name]) => name)
  return [...JSON.parse(stdout).map((name) => `${name} (value)`), ...listed, ...declared]
}

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties']
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties']
const isSchema = (value) => typeof value === 'object' && value !== null

/**
 * The ways in which the JSON Schema `now` breaks a program that was written against `then`.
 * `role` is 'input' for what the program sends, and 'output' for what it reads.
 */
export function breaks(then, now, role, path = '') {
  if (now === undefined) return [`${path} is gone`]
  const [before, after] = [alternatives(then), alternatives(now)]
  if (before.length > 1 || after.length > 1) {
    return before.flatMap((old) => {
      const attempts = after.map((each) => breaks(old, each, role, path))
      return attempts.sort((a, b) => a.length - b.length)[0]
    })
  }
  const [[old], [current]] = [before, after]
  const problems = role === 'input' ? inputBreaks(old, current) : outputBreaks(old, current)
  const isWider =
    role === 'input' && (!current.type || (old.type === 'integer' && current.type === 'number'))
  if (old.type && old.type !== current.type && !isWider) problems.push(`is no longer ${old.type}`)
  if ('const' in current && current.const !== old.const && (role === 'input' || 'const' in old))
    problems.push(`no longer allows ${old.const ?? 'every value'}`)

  const inside = (key, ...schemas) => breaks(...schemas, role, `${path}.${key}`)
  return [
    ...problems.map((problem) => `${path} ${problem}`),
    ...['properties', 'patternProperties'].flatMap((group) =>
      Object.entries(old[group] ?? {}).flatMap(([key, each]) =>
        inside(key, each, current[group]?.[key]),
      ),
    ),
    ...['items', 'additionalProperties']
      .filter((key) => isSchema(old[key]))
      .flatMap((key) => inside(key, old[key], current[key] || undefined)),
  ]
}

/** A tool's input as calls meet it: an optional argument that may not be "" counts as left out if it is. */
export function asAccepted(input) {
  const accepted = structuredClone(input)
  for (const [key, property] of Object.entries(accepted.properties ?? {})) {
    if (input.required?.includes(key)) continue
    for (const each of property.anyOf ?? [property]) if (each.minLength === 1) delete each.minLength
  }
  return accepted
}

/** Spells out `anyOf`, `enum` and lists of types, so that each can be compared with the others. */
function alternatives({ anyOf, oneOf, enum: values, ...rest }) {
  const union = anyOf ?? oneOf
  if (union) return union.flatMap((each) => alternatives({ ...rest, ...each }))
  if (values) return values.map((value) => ({ ...rest, type: typeof value, const: value }))
  if (Array.isArray(rest.type)) return rest.type.map((type) => ({ ...rest, type }))
  return [rest]
}

function inputBreaks(old, current) {
  const narrowed = [
    ...LOWER_BOUNDS.filter((key) => current[key] > (old[key] ?? -Infinity)),
    ...UPPER_BOUNDS.filter((key) => current[key] < (old[key] ?? Infinity)),
    ...['pattern', 'format'].filter((key) => key in current && current[key] !== old[key]),
  ]
  if (current.additionalProperties === false && old.additionalProperties !== false)
    narrowed.push('additionalProperties')
  return [
    ...narrowed.map((key) => `has a stricter ${key}`),
    ...missingFrom(old.required, current.required).map((key) => `now requires ${key}`),
  ]
}

function outputBreaks(old, current) {
  return missingFrom(current.required, old.required).map((key) => `may now lack ${key}`)
}

export function missingFrom(list = [], wanted = []) {
  return wanted.filter((each) => !list.includes(each))
}
