/** The parts of JSON Schema that Gangway itself looks at. */
export interface JsonSchema {
  type?: string
  properties?: Record<string, JsonSchema>
  patternProperties?: Record<string, JsonSchema>
  additionalProperties?: boolean | JsonSchema
  required?: string[]
  items?: JsonSchema
  prefixItems?: JsonSchema[]
  additionalItems?: boolean
  maxItems?: number
  anyOf?: JsonSchema[]
  const?: unknown
  default?: unknown
  description?: string
  /** Gangway's own keyword: for each key that an earlier version took, what to write instead. */
  removedKeys?: Record<string, string>
}

export type Path = readonly (string | number)[]

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function mapValues<From, To>(
  record: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]))
}

/** TypeBox writes a tuple as draft 7 did, with a list in `items`. MCP uses draft 2020-12. */
export function withPrefixItems(schema: JsonSchema): JsonSchema {
  if (schema.type !== 'array' || !Array.isArray(schema.items)) return schema
  const { items, ...rest } = schema
  delete rest.additionalItems
  return { ...rest, prefixItems: items, maxItems: items.length }
}

/**
 * The schema as the writer of a value meets it: a key with a default may be left out, and an
 * unknown key is a mistake.
 */
export function forWriters(schema: JsonSchema): JsonSchema {
  const copy = { ...withPrefixItems(schema) }
  const { properties, patternProperties, items, prefixItems, anyOf } = copy
  if (prefixItems) copy.prefixItems = prefixItems.map(forWriters)
  if (items) copy.items = forWriters(items)
  if (anyOf) copy.anyOf = anyOf.map(forWriters)
  const fallback = copy.anyOf?.find((branch) => branch.default !== undefined)
  if (fallback && copy.default === undefined) copy.default = fallback.default
  if (patternProperties) copy.patternProperties = mapValues(patternProperties, forWriters)
  if (properties) {
    copy.properties = mapValues(properties, forWriters)
    copy.additionalProperties ??= false
    copy.required = schema.required?.filter((key) => copy.properties?.[key]?.default === undefined)
    if (!copy.required?.length) delete copy.required
  }
  return copy
}

/** The schema of one key or index of a value, if it has one. */
export function childSchema(schema: JsonSchema, key: string | number): JsonSchema | undefined {
  if (schema.type === 'array') return schema.prefixItems?.[Number(key)] ?? schema.items
  if (schema.properties && Object.hasOwn(schema.properties, key)) return schema.properties[key]
  const patterns = Object.entries(schema.patternProperties ?? {})
  return patterns.find(([pattern]) => new RegExp(pattern).test(String(key)))?.[1]
}
