// What other plugins may use of this one.
import type { desktopTools } from './tools.js'

export type DesktopTool = ReturnType<typeof desktopTools>[number]
