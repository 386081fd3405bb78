import type { ComponentChildren } from "preact";
import { IconButton } from "../Icon";

interface Props {
  title: string;
  subtitle?: string;
  tile?: ComponentChildren;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

export function Panel({ title, subtitle, tile, wide, onClose, children }: Props) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section class={wide ? "panel wide" : "panel"} aria-label="Details" tabIndex={0}>
      <div class="heading-row">
        {tile}
        <div>
          <h2>
            {title.split(/(?<=[/._])/).map((part) => (
              <>
                {part}
                <wbr />
              </>
            ))}
          </h2>
          <small>{subtitle}</small>
        </div>
        <IconButton icon="close" label="Close details" onClick={onClose} />
      </div>
      {children}
    </section>
  );
}
