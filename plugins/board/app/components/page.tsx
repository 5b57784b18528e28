import type { ComponentChildren } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { address } from '../../addresses.js'
import { Store } from '../store.js'
import { Icon } from './icon.js'

interface Props {
  title: string
  /** For a page that is not in the navigation. */
  back?: boolean
  /** Under the title. */
  about?: ComponentChildren
  /** Beside the title. */
  actions?: ComponentChildren
  children: ComponentChildren
}

/** The page of the navigation that was shown last, which is where Back leads. */
export const origin = new Store(address())

export function Page({ title, back, about, actions, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null)
  // A screen reader hears the name of the new page, as it would if the browser had loaded one.
  useLayoutEffect(() => {
    if (!back) origin.set(location.hash || address())
    scrollTo(0, 0)
    heading.current?.focus({ preventScroll: true })
  }, [])
  return (
    <>
      <header class="page-head">
        {back && (
          <a class="button plain round" href={origin.value} aria-label="Back">
            <Icon name="back" />
          </a>
        )}
        <div>
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {about && <p class="meta">{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </>
  )
}

export function Section(props: { title: string; count?: number; children: ComponentChildren }) {
  return (
    <section>
      <h2>
        {props.title} {props.count ? <span class="count">{props.count}</span> : null}
      </h2>
      {props.children}
    </section>
  )
}
