import type { ReactNode } from "react";

interface Props {
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, actions, children }: Props & { about?: string }) {
  return (
    <main className="page">
      <div className="stack">
        <header className="row">
          <div className="grow">
            <h1>{title}</h1>
            <p className="muted">{about}</p>
          </div>
          {actions}
        </header>
        {children}
      </div>
    </main>
  );
}

/** A table goes to a card's edges with `flush`. */
export function Card({ title, actions, flush, children }: Props & { flush?: boolean }) {
  return (
    <section className="card" aria-label={title}>
      <header className="row">
        <h2 className="grow">{title}</h2>
        {actions}
      </header>
      {flush ? children : <div className="stack padded">{children}</div>}
    </section>
  );
}
