import type { Static, TSchema } from 'typebox'
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type YAMLError } from 'yaml'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import { Checker, type Mistake } from '../schema/checker.js'
import { isRecord, mapValues, type JsonSchema, type Path } from '../schema/json-schema.js'

const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)\}/g

/** `place` names the file, line and key. */
export class UnsetVariable extends GangwayError {
  constructor(
    readonly place: string,
    readonly variable: string,
  ) {
    const problem = `${place} uses \${${variable}}, which is not set.`
    super('INVALID_CONFIG', problem, `Export ${variable} and try again.`)
  }
}

/**
 * A YAML config whose parts are checked one at a time, because a plugin's schema is known only once
 * it has loaded. A `${NAME}` need be set only for commands that read the part it is in.
 */
export class ConfigDocument {
  readonly #lines = new LineCounter()
  readonly #yaml
  readonly #root: unknown

  constructor(
    private readonly label: string,
    private readonly text: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    refusePasteMarks(label, text)
    this.#yaml = parseDocument(text, { lineCounter: this.#lines, prettyErrors: false, merge: true })
    const [error] = this.#yaml.errors
    if (error) throw this.#syntaxError(error)
    try {
      this.#root = this.#yaml.toJS()
    } catch (cause) {
      throw new GangwayError('INVALID_CONFIG', `${label}: ${messageOf(cause)}.`, 'Mend the alias.')
    }
  }

  /** The environment variables that the config names, with their values. */
  variables(): Map<string, string> {
    const names = [...JSON.stringify(this.#root).matchAll(VARIABLE)].map(([, , name = '']) => name)
    return new Map(names.map((name) => [name, this.env[name] ?? '']))
  }

  /** The keys of the mapping at `path`, or undefined if there is nothing there. */
  keys(path: Path): string[] | undefined {
    const value = this.#valueAt(path)
    if (value === undefined || value === null) return undefined
    if (isRecord(value)) return Object.keys(value)
    throw this.mistake(path, 'must be a set of names, one to a line, each ending with a colon.')
  }

  /** From now on, the mapping at `path` reads as if it had only these keys. */
  keepOnly(path: Path, isKept: (key: string) => boolean): void {
    const value = this.#valueAt(path)
    if (!isRecord(value)) return
    for (const key of Object.keys(value)) if (!isKept(key)) Reflect.deleteProperty(value, key)
  }

  /** The checked value at `path`, with variables and defaults filled in. */
  read<Schema extends TSchema>(path: Path, schema: Schema, fallback: unknown = {}): Static<Schema> {
    const checked = new Checker(schema).check(
      this.#valueAt(path) ?? fallback,
      (value, wanted, inner) => this.#asPeopleWrite(value, wanted, [...path, ...inner]),
    )
    if (checked.ok) return checked.value
    const lines = checked.mistakes.map((mistake) =>
      this.#describe({ ...mistake, path: [...path, ...mistake.path] }),
    )
    throw new GangwayError('INVALID_CONFIG', lines.join('\n'), '')
  }

  /** An error that names the file, line and key. `text` continues a sentence about the key. */
  mistake(path: Path, text: string): GangwayError {
    return new GangwayError('INVALID_CONFIG', this.#describe({ path, text }), '')
  }

  #asPeopleWrite(value: unknown, schema: JsonSchema, path: Path): unknown {
    if (value === null) return schema.type === 'object' ? {} : value
    if (value === undefined) return value
    const shape = schema.type ?? schema.anyOf
    if (schema.type === 'array' && !Array.isArray(value)) return [value]
    if (schema.type === 'string' && (typeof value === 'number' || typeof value === 'boolean')) {
      // Text as it was typed: 007 and a twenty-digit id do not survive being numbers.
      const node = this.#yaml.getIn(path, true)
      return (isScalar(node) ? node.source : undefined) ?? String(value)
    }
    if (typeof value === 'string') return this.#substitute(value, path)
    const isOpaque = schema.anyOf !== undefined || schema.additionalProperties === true
    return shape !== undefined && isOpaque && !hasKeys(schema) ? this.#expand(value, path) : value
  }

  /** Fills in variables throughout a value whose insides the schema does not describe. */
  #expand(value: unknown, path: Path): unknown {
    if (typeof value === 'string') return this.#substitute(value, path)
    if (Array.isArray(value)) return value.map((item, at) => this.#expand(item, [...path, at]))
    if (!isRecord(value)) return value
    return mapValues(value, (item, key) => this.#expand(item, [...path, key]))
  }

  #substitute(text: string, path: Path): string {
    return text.replace(VARIABLE, (whole, escape: string, name: string) => {
      if (escape) return whole.slice(1)
      const value = this.env[name]
      if (value !== undefined) return value
      throw new UnsetVariable(this.#place(path), name)
    })
  }

  #valueAt(path: Path): unknown {
    return path.reduce((value, key) => (isRecord(value) ? value[key] : undefined), this.#root)
  }

  #describe({ path, text }: Mistake): string {
    return `${this.#place(path)} ${text}`
  }

  #place(path: Path): string {
    const subject = path.length > 0 ? path.join('.') : 'The config'
    return `${this.label}:${this.#lineOf(path)}: ${subject}`
  }

  /** The line of the deepest key on `path` that the file has. */
  #lineOf(path: Path): number {
    let node: unknown = this.#yaml.contents
    let offset = 0
    for (const key of path) {
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(key))
        : undefined
      node = isSeq(node) ? node.items[Number(key)] : pair?.value
      const anchor = pair?.key ?? node
      if (isNode(anchor) && anchor.range) offset = anchor.range[0]
    }
    return this.#lines.linePos(offset).line
  }

  #syntaxError({ code, message, pos: [offset] }: YAMLError): GangwayError {
    const { line } = this.#lines.linePos(offset)
    const at = (problem: string, fix: string) =>
      new GangwayError('INVALID_CONFIG', `${this.label}:${line}: ${problem}`, fix)
    const source = this.text.split('\n')[line - 1] ?? ''
    if (code === 'TAB_AS_INDENT' || /^ *\t/.test(source)) {
      return at('This line is indented with a tab.', 'YAML takes only spaces there.')
    }
    if (code === 'DUPLICATE_KEY') {
      const [key] = this.text.slice(offset).split(':', 1)
      return at(`The key ${key ?? ''} is a duplicate.`, 'Merge the two, or remove one.')
    }
    if (/[[{].*\$\{/.test(source)) {
      return at('A ${NAME} inside brackets or braces needs quotes.', 'Write "${NAME}".')
    }
    return at(`This is not valid YAML: ${message}.`, 'Check the indentation and quotes.')
  }
}

/** What copying from a page or a chat leaves behind. YAML would blame something else for it. */
function refusePasteMarks(label: string, text: string): void {
  for (const [index, line] of text.split('\n').entries()) {
    const at = (problem: string, fix: string) =>
      new GangwayError('INVALID_CONFIG', `${label}:${index + 1}: ${problem}`, fix)
    if (line.startsWith('```')) throw at('This line is a Markdown fence.', 'Remove it.')
    if (/^ *(-|[\w./@-]+:)?\u00a0/.test(line))
      throw at('This line has a no-break space.', 'Retype its spaces.')
  }
}

function hasKeys(schema: JsonSchema): boolean {
  return Object.keys(schema.properties ?? {}).length > 0
}
