import { linux } from './linux.js'
import { macos } from './macos.js'

export const platform = process.platform === 'darwin' ? macos : linux
