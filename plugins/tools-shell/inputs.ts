// The inputs that several file tools share.
import { Type } from 'gangway-mcp/plugin'

export const Path = Type.String({
  minLength: 1,
  maxLength: 4096,
  description: 'Absolute, or from home.',
})

export const IfSha256 = Type.Optional(
  Type.String({ pattern: '^[0-9a-f]{64}$', description: 'Fail unless the file has this hash.' }),
)

export const IfExists = Type.Enum(['fail', 'overwrite'], { default: 'fail' })
