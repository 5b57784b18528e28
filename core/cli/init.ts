import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { codeOf, GangwayError, messageOf } from '../../protocol/errors.js'
import { printJson, type CommonOptions } from './output.js'

export function init(options: CommonOptions): void {
  const file = resolve(options.config ?? (process.env.GANGWAY_CONFIG || 'gangway.yaml'))
  const template = readFileSync(new URL('../config/template.yaml', import.meta.url), 'utf8')
  const schema = `# yaml-language-server: $schema=${import.meta.resolve('gangway-mcp/config.schema.json')}\n`
  try {
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, schema + template, { flag: 'wx', mode: 0o600 })
  } catch (error) {
    const fix = 'Name another file with --config.'
    if (codeOf(error) !== 'EEXIST') throw new GangwayError('FAILED', `${messageOf(error)}.`, fix)
    throw new GangwayError('FILE_EXISTS', `${file} already exists, and was left as it is.`, fix)
  }
  if (options.json) printJson({ file })
  else console.log(`Wrote ${file}. Edit it, then run \`gangway serve\`.`)
}
