// The part of the x11 package that the keyboard program uses. The package has no types of its own.
declare module 'x11' {
  /** Returns true to say that an error has been dealt with. */
  export type Callback<Reply> = (error: Error | null | undefined, reply: Reply) => boolean

  export interface Client extends NodeJS.EventEmitter {
    GetKeyboardMapping(firstKeycode: number, count: number, done: Callback<number[][]>): void
    ChangeKeyboardMapping(
      keycode: number,
      perKey: number,
      keysyms: number[],
      done: Callback<undefined>,
    ): void
    InternAtom(onlyIfExists: boolean, name: string, done: Callback<number>): void
    GetProperty(
      remove: 0,
      window: number,
      property: number,
      type: 0,
      offset: number,
      length: number,
      done: Callback<{ data: Buffer }>,
    ): void
    QueryTree(window: number, done: Callback<{ parent: number }>): void
    QueryPointer(window: number, done: Callback<{ child: number }>): void
    GetInputFocus(done: Callback<{ focus: number }>): void
    ChangeWindowAttributes(window: number, values: { eventMask: number }): void
    SendEvent(window: number, propagate: 0, mask: 0, event: object, done: Callback<undefined>): void
    terminate(): void
  }

  export interface Display {
    client: Client
    screen: [{ root: number }]
    min_keycode: number
    max_keycode: number
  }

  export const eventMask: { SubstructureNotify: number }
  export function createClient(
    options: { shm: false; disableBigRequests: true },
    done: (error: Error | undefined, display: Display) => void,
  ): Client
}
