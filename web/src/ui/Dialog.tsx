import { X } from "lucide-react";
import { type CSSProperties, type ReactNode, useEffect, useRef } from "react";
import { IconButton } from "./Button";

interface Props {
  title: string;
  width?: number;
  footer?: ReactNode;
  /** Without it, only a button of the footer ends the dialog. */
  onClose?: () => void;
  children: ReactNode;
}

/** Open for as long as it is rendered. What has `data-autofocus` gets the keyboard. */
export function Dialog({ title, width = 520, footer, onClose, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    element.current?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    return () => {
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog
      ref={element}
      className="dialog nokey"
      aria-label={title}
      style={{ "--width": `${width}px` } as CSSProperties}
      closedby={onClose ? "closerequest" : "none"}
      onCancel={(event) => onClose || event.preventDefault()}
      onClose={onClose}
    >
      <header className="row">
        <h2 className="grow">{title}</h2>
        {onClose && <IconButton icon={X} label="Close" onClick={onClose} />}
      </header>
      <div className="stack">{children}</div>
      {footer && <footer className="row">{footer}</footer>}
    </dialog>
  );
}
