/** The dashboards' tables. */

import { find, make } from "./dom";

type Content = Node | string;

export const row = (...cells: Content[]) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
export const when = (time: string) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A cell's text, with small print under it. */
export const noted = (title: Content, ...notes: string[]) =>
  make("div", {}, title, ...notes.map((note) => make("small", {}, note)));

export function fill(id: string, rows: HTMLElement[], empty: string): void {
  const none = make("tr", {}, make("td", { colSpan: 9, className: "quiet" }, empty));
  find(id).replaceChildren(...(rows.length ? rows : [none]));
}
