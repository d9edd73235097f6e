/** Building pages. Strings only ever become text nodes, so nobody's words are taken for markup. */

export function find<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element as T;
}

export function make<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<Omit<HTMLElementTagNameMap[K], "innerHTML" | "outerHTML">> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Shows a line in an element, or hides the element if there is none. */
export function say(id: string, text: string): void {
  const element = find(id);
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
export const complain = (error: unknown) => say("trouble", messageOf(error));
export const number = new Intl.NumberFormat("en").format;
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const percent = (share: number) => `${Math.round(100 * share)}%`;
export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (seconds: number) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export const contributor = () => localStorage.getItem("contributor") ?? "";

/** Ties a box to the name that this browser signs its attempts with. */
export function rememberName(box: HTMLInputElement): void {
  const keep = () => localStorage.setItem("contributor", box.value.trim());
  box.value ||= contributor(); // it may have been typed in while the page loaded
  keep();
  box.oninput = keep;
  box.addEventListener("keydown", ({ key }) => key === "Enter" && box.blur());
}
