/** Airflow's page around ours, when there is one. */

export const outerWindow: Window | null = (() => {
  try {
    return window.parent !== window && window.parent.location.origin === location.origin
      ? window.parent
      : null;
  } catch {
    return null;
  }
})();

/** Follows Airflow's light or dark mode, and the system's elsewhere. */
export function followTheme(): void {
  const outer = outerWindow?.document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.classList.toggle(
      "dark",
      outer ? outer.classList.contains("dark") : system.matches,
    );
  };
  if (outer) new MutationObserver(apply).observe(outer, { attributeFilter: ["class"] });
  system.addEventListener("change", apply);
  apply();
}

const frame = outerWindow && (window.frameElement as HTMLElement | null);

export const isFullWindow = () => frame?.hasAttribute("popover") ?? false;

/** Lays the frame over the whole of Airflow's page. As a popover it is above all else, and is not loaded again. */
export function setFullWindow(full: boolean): void {
  if (!frame) return;
  frame.popover = full ? "manual" : null;
  frame.style.padding = "0";
  if (full) frame.showPopover();
}
