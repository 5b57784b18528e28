// npm runs `prepare` for these commands too. This clone has a build and no means to make another.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { ROOT } from '#fixtures/installing.js'
import { run, scratchFolder } from '#fixtures/processes.js'

t.test('npx and npm link use what npm start built, and install nothing', async (t) => {
  const [clone, HOME] = [scratchFolder(t), scratchFolder(t)]
  const { name, version, bin, scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json')))
  writeFileSync(join(clone, 'package.json'), JSON.stringify({ name, version, bin, scripts }))
  cpSync(join(ROOT, 'scripts/prepare.sh'), join(clone, 'scripts/prepare.sh'))
  mkdirSync(join(clone, bin.gangway, '..'), { recursive: true })
  writeFileSync(join(clone, bin.gangway), '#!/bin/sh\necho built\n', { mode: 0o755 })

  const env = { HOME, npm_config_prefix: HOME, npm_config_offline: 'true' }
  for (const line of ['npx gangway', 'npm link --silent && ~/bin/gangway'])
    t.has(
      await run(['sh', '-c', line], { cwd: clone, env }),
      { status: 0, stdout: 'built\n' },
      line,
    )
})
