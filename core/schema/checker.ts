import type { Static, TSchema } from 'typebox'
import { Compile, type Validator } from 'typebox/compile'
import type { TLocalizedValidationError } from 'typebox/error'
import { childSchema, forWriters, isRecord, type JsonSchema, type Path } from './json-schema.js'
import { suggest } from './nearest.js'

/** What is wrong at one place in a value. `text` continues a sentence that starts with the path. */
export interface Mistake {
  path: Path
  text: string
}

export type Checked<Value> = { ok: true; value: Value } | { ok: false; mistakes: Mistake[] }

/** Rewrites one value before it is checked, as the config does to fill in variables. */
type Leniency = (value: unknown, schema: JsonSchema, path: Path) => unknown

const validators = new WeakMap<JsonSchema, Validator>()

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a set of keys and values',
}

/** Checks values that people and models write against one schema, which is compiled once. */
export class Checker<Schema extends TSchema> {
  readonly schema: JsonSchema
  readonly #validator

  constructor(schema: Schema) {
    this.schema = forWriters(schema)
    this.#validator = validatorOf(this.schema)
  }

  check(given: unknown, leniency?: Leniency): Checked<Static<Schema>> {
    const value = conform(this.schema, given, leniency)
    if (this.#fits(value)) return { ok: true, value }
    const errors = this.#validator.Errors(value)
    // A union's own error says more than those of each of its branches.
    const outer = errors.filter(({ schemaPath }) => !schemaPath.includes('/anyOf/'))
    const mistakes = (outer.length > 0 ? outer : errors).flatMap((error) => this.#explain(error))
    return { ok: false, mistakes }
  }

  #fits(value: unknown): value is Static<Schema> {
    return this.#validator.Check(value)
  }

  #explain(error: TLocalizedValidationError): Mistake[] {
    const path = error.instancePath
      .split('/')
      .slice(1)
      .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    switch (error.keyword) {
      case 'additionalProperties':
        return [] // Each unknown key has an error of its own.
      case 'boolean': {
        const key = path.at(-1) ?? ''
        const { properties = {}, removedKeys = {} } = this.#schemaAt(path.slice(0, -1)) ?? {}
        if (Object.hasOwn(removedKeys, key))
          return [{ path, text: `is gone. ${removedKeys[key] ?? ''}` }]
        return [{ path, text: `is not known. ${suggest(key, Object.keys(properties))}` }]
      }
      case 'required':
        return error.params.requiredProperties.map((key) => ({
          path: [...path, key],
          text: 'is missing.',
        }))
      case 'type':
        return [{ path, text: `must be ${describe({ type: String(error.params.type) })}.` }]
      case 'enum':
        return [{ path, text: `must be one of: ${error.params.allowedValues.join(', ')}.` }]
      case 'anyOf': {
        const choices = this.#schemaAt(path)?.anyOf?.map(describe) ?? ['of an allowed form']
        return [{ path, text: `must be ${choices.join(' or ')}.` }]
      }
      case 'pattern': {
        const form = this.#schemaAt(path)?.description ?? `It ${error.message}.`
        return [{ path, text: `is not in the right form. ${form}` }]
      }
      default:
        return [{ path, text: `${error.message}.` }]
    }
  }

  #schemaAt(path: Path): JsonSchema | undefined {
    return path.reduce<JsonSchema | undefined>(
      (schema, key) => schema && childSchema(schema, key),
      this.schema,
    )
  }
}

/** Models write "" for an argument that they mean to leave out. That holds wherever "" is not valid. */
export const blankAsAbsent: Leniency = (value, schema) => {
  if (!isRecord(value) || !schema.properties) return value
  const { properties, required = [] } = schema
  const isAbsent = ([key, item]: [string, unknown]) => {
    if ((item !== '' && item !== null) || required.includes(key)) return false
    const wanted = Object.hasOwn(properties, key) ? properties[key] : undefined
    return wanted !== undefined && !validatorOf(wanted).Check(item)
  }
  return Object.fromEntries(Object.entries(value).filter((entry) => !isAbsent(entry)))
}

function validatorOf(schema: JsonSchema): Validator {
  const validator = validators.get(schema) ?? Compile<TSchema>(schema)
  validators.set(schema, validator)
  return validator
}

/**
 * Fills in defaults and takes the spellings that can mean only one thing: null for a key that is
 * left out, and a quoted number or boolean. TypeBox's own `Convert` is no use here, because it
 * guesses: it makes 1 of "1.5" and "null" of null.
 */
function conform(
  schema: JsonSchema,
  given: unknown,
  leniency?: Leniency,
  path: Path = [],
): unknown {
  const value = leniency ? leniency(given, schema, path) : given
  if (value === null && schema.anyOf && validatorOf(schema).Check(null)) return null
  if (value === undefined || value === null) {
    if (schema.default === undefined) return schema.type === undefined ? value : undefined
    return conform(schema, structuredClone(schema.default), leniency, path)
  }
  if (schema.anyOf && !schema.properties) {
    // A branch that takes the value as it stands comes first, so that "5" stays text where it may.
    const branch =
      schema.anyOf.find((each) => validatorOf(each).Check(value)) ??
      schema.anyOf.find((each) => validatorOf(each).Check(conform(each, value)))
    return branch ? conform(branch, value) : value
  }
  if (typeof value === 'string') return unquote(value, schema)

  const child = (key: string | number, item: unknown): unknown => {
    const itemSchema = childSchema(schema, key)
    return itemSchema ? conform(itemSchema, item, leniency, [...path, key]) : item
  }
  if (Array.isArray(value)) return value.map((item, at) => child(at, item))
  if (!isRecord(value) || schema.type !== 'object') return value

  const keys = new Set([...Object.keys(value), ...Object.keys(schema.properties ?? {})])
  const entries = [...keys].map((key) => [key, child(key, value[key])] as const)
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined))
}

function unquote(text: string, { type }: JsonSchema): unknown {
  if ((type === 'integer' || type === 'number') && /^-?\d+(\.\d+)?$/.test(text)) return Number(text)
  if (type === 'boolean' && /^(true|false)$/i.test(text)) return text.toLowerCase() === 'true'
  return text
}

function describe(schema: JsonSchema): string {
  if (schema.const !== undefined) return JSON.stringify(schema.const)
  return TYPE_NAMES[schema.type ?? ''] ?? schema.type ?? 'one of the allowed values'
}
