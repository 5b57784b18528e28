// Runs secretlint's recommended rules. Its own engine is asynchronous, and the audit log is written
// synchronously. The rules for text are not, so they are called directly.
import { rules } from '@secretlint/secretlint-rule-preset-recommend'
import type { Span } from './spans.js'

const LEFT_OUT = [
  // It would let a comment in the text turn the masking off.
  'filter-comments',
  // It reads key files from the disk.
  'gcp',
  // These report a whole URL, or all between two markers, which would hide part of what a command did.
  'basicauth',
  'database-connection-string',
  'privatekey',
].map((name) => `@secretlint/secretlint-rule-${name}`)

/** The part of secretlint's interface for rules that these use. */
interface RuleCreator {
  meta: { id: string }
  create(
    context: {
      createTranslator(): (id: string, data: Record<string, string>) => Finding
      report(report: { message: Finding; range: [number, number] }): void
    },
    options: object,
  ): { file(source: { content: string; filePath: string }): void }
}

interface Finding {
  id: string
  /** The first is the secret. */
  data: Record<string, string>
}

let reports: { message: Finding; range: [number, number] }[] = []

const creators: readonly RuleCreator[] = rules
const scanners = creators
  .filter(({ meta }) => !LEFT_OUT.includes(meta.id))
  .map((creator) =>
    creator.create(
      {
        createTranslator: () => (id, data) => ({ id, data }),
        report: (report) => void reports.push(report),
      },
      { enableIDScanRule: true },
    ),
  )

export function findBySecretlint(content: string): Span[] {
  // With no path, the rules that are meant for package.json would apply.
  for (const scanner of scanners) scanner.file({ content, filePath: 'text' })
  const found = reports.filter(({ message }) => message.id !== 'AWSAccountID')
  reports = []
  return found.map(({ message, range }) => {
    // Some ranges start at the name before the secret, and so end too early.
    const [secret = ''] = Object.values(message.data)
    const start = content.indexOf(secret, range[0])
    return { start, end: start + secret.length }
  })
}
