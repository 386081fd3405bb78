import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Changes, linkTo, open } from "./address";
import { Icon, IconButton } from "./Icon";

export function Link(props: { to: Changes; class?: string; children: ComponentChildren }) {
  const onClick = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(props.to);
  };
  return (
    <a class={props.class} href={linkTo(props.to)} onClick={onClick}>
      {props.children}
    </a>
  );
}

export function Toggle(props: {
  on: boolean;
  onChange: (on: boolean) => void;
  title?: string;
  class?: string;
  children: ComponentChildren;
}) {
  return (
    <button
      type="button"
      class={`toggle ${props.class ?? ""}`}
      title={props.title}
      aria-pressed={props.on}
      onClick={() => props.onChange(!props.on)}
    >
      {props.children}
    </button>
  );
}

export function Dialog(props: {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape closes a modal dialog by itself
    <dialog
      ref={dialog}
      class={props.wide ? "wide" : undefined}
      aria-label={props.title}
      onClose={props.onClose}
      onClick={(event) => event.target === dialog.current && close()}
    >
      <div class="heading-row">
        <h2>{props.title}</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </div>
      <div class="dialog-body">{props.children}</div>
    </dialog>
  );
}

/** Over plain HTTP a browser offers no clipboard. The text is then shown, selected, to copy by hand. */
export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [copied, setCopied] = useState(false);
  const [byHand, setByHand] = useState<string | null>(null);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  const copy = async () => {
    const content = text();
    try {
      await navigator.clipboard.writeText(content);
      setCopied(true);
    } catch {
      setByHand(content);
    }
  };
  return (
    <>
      <button type="button" onClick={copy}>
        <Icon name="copy" />
        <span aria-live="polite">{copied ? "Copied" : label}</span>
      </button>
      {byHand !== null && (
        <Dialog title="Copy this text" onClose={() => setByHand(null)}>
          <p>The browser keeps the clipboard to itself here. Press Ctrl+C, or ⌘C.</p>
          <textarea
            readOnly
            autofocus
            rows={12}
            aria-label="Text to copy"
            value={byHand}
            onFocus={(event) => event.currentTarget.select()}
          />
        </Dialog>
      )}
    </>
  );
}

export function Code({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section class="code" tabIndex={0} aria-label={label}>
      <pre>{children}</pre>
    </section>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <p class="loading" role="status">
      <span class="spinner" />
      {what}
    </p>
  );
}

/** A long list starts short, and says how much more there is. */
export function Shortened<T>(props: { items: T[]; first: number; children: (item: T) => ComponentChildren }) {
  const [shown, setShown] = useState(props.first);
  const more = props.items.length - shown;
  return (
    <>
      {props.items.slice(0, shown).map(props.children)}
      {more > 0 && (
        <li>
          <button type="button" class="quiet" onClick={() => setShown(shown * 5)}>
            {more.toLocaleString("en")} more
          </button>
        </li>
      )}
    </>
  );
}

/** Airflow's frame may block it, so a copy button belongs beside it. */
export function download(name: string, type: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name.replace(/[\\/:*?"<>|]/g, "-");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
