import { demo } from './demo/command.js'
import { overviewCommand } from './overview/command.js'

export const commands = [overviewCommand, demo]
