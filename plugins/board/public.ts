/** What other plugins find at `app.board`. */
export interface Board {
  /** The page where the owner can see and use a display. `agentId` is the agent that it belongs to. */
  desktopUrl(target: { computer: string; display: string; agentId?: string }): string
  /** The page with an agent's tasks and its replies. */
  tasksUrl(target: { computer: string; agentId: string }): string
}

declare module 'fastify' {
  interface FastifyInstance {
    /** Check `app.hasDecorator('board')` first. */
    board: Board
  }
}
