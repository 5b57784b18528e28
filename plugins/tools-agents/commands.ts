import { overviewCommand } from './overview/command.js'

export const commands = [overviewCommand]
