import { Icon, type IconName } from './icon.js'

const HUES = 12
const WORD_START = /(?<![\p{L}\p{M}\p{N}])[\p{L}\p{N}]/gu

/** An agent's initials, in a colour that its name always has. What is no agent has an icon. */
export function Avatar({ name, icon = 'agents' }: { name?: string; icon?: IconName }) {
  const initials = name?.match(WORD_START)?.slice(0, 2).join('')
  if (!name || !initials)
    return (
      <span class="avatar">
        <Icon name={icon} />
      </span>
    )
  const sum = new TextEncoder().encode(name).reduce((total, byte) => total + byte, 0)
  const style = { '--hue': `${((sum % HUES) * 360) / HUES}deg` }
  return <span class="avatar" aria-hidden="true" data-initials={initials} style={style} />
}
