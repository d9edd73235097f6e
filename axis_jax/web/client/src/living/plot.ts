/** Lines of ratings from 1 to 5. */

import { make } from "../shared/dom";

export interface Line {
  name: string;
  /** One for each label. Undefined leaves it out. */
  values: (number | undefined)[];
}

const [HEIGHT, LEFT, BOTTOM, MOST_LABELS] = [200, 22, 26, 6];
const COLOURS = ["#2358d6", "#d9730d", "#17794a", "#a23bb5", "#b93a26", "#0e8c9e", "#7a6a00", "#5d6878"];

function shape(tag: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function plot(into: HTMLElement, labels: string[], lines: Line[]): void {
  if (!labels.length) {
    into.replaceChildren(make("p", { className: "quiet" }, "No ratings yet."));
    return;
  }
  const width = into.clientWidth;
  const x = (index: number) => LEFT + ((width - LEFT) * (index + 0.5)) / labels.length;
  const y = (rating: number) => 8 + ((HEIGHT - BOTTOM - 8) * (5 - rating)) / 4;
  const every = Math.ceil(labels.length / MOST_LABELS);
  const axes = [
    ...[1, 2, 3, 4, 5].flatMap((n) => [
      shape("line", { x1: LEFT, x2: width, y1: y(n), y2: y(n) }),
      shape("text", { x: 6, y: y(n) + 4 }, String(n)),
    ]),
    ...labels.flatMap((label, n) => (n % every ? [] : [shape("text", { x: x(n), y: HEIGHT - 4 }, label)])),
  ];
  const legend = make("div", { className: "legend" });
  const marks = lines.map(({ name, values }, index) => {
    const colour = COLOURS[index % COLOURS.length];
    const points = values.flatMap((value, n) => (value === undefined ? [] : [{ n, value }]));
    legend.appendChild(make("span", {}, `● ${name}`)).style.color = colour;
    const path = points.map(({ n, value }) => `${x(n)},${y(value)}`).join(" ");
    const dots = points.map(({ n, value }) =>
      shape(
        "circle",
        { cx: x(n), cy: y(value), r: 4 },
        shape("title", {}, `${name}, ${labels[n]}: ${value.toFixed(2)}`),
      ),
    );
    return shape("g", { stroke: colour, fill: colour }, shape("polyline", { points: path }), ...dots);
  });
  into.replaceChildren(shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}` }, ...axes, ...marks), legend);
}
