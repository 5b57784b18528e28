import '#fixtures/only-loopback.js'
import t from 'tap'
import { startAnywhere } from '#fixtures/anywhere.js'
import { testChannel } from '../../channels/real-suite.js'

const rig = await startAnywhere(t, 'codex')

for (const place of ['terminal', 'tmux'])
  await t.test(`in ${place}`, (t) => testChannel(t, 'codex', rig, place))
