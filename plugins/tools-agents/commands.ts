import { demo } from './demo/command.js'

export const commands = [demo]
