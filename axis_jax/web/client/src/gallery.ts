/** The gallery. One hidden stage draws each task's picture as its card comes into view. */

import { Box3, Sphere, Vector3 } from "three";
import { Figure } from "./drawing/figure";
import { Stage } from "./drawing/stage";
import { Outbox } from "./driving/outbox";
import { drivePath, json, taskPath } from "./shared/api";
import { complain, count, find, make, messageOf, number, percent, rememberName, say, sentence } from "./shared/dom";
import type { Card, Picture } from "./shared/records";

const [WIDTH, HEIGHT, PAGE] = [420, 280, 24];
const [search, family] = [find<HTMLInputElement>("search"), find<HTMLSelectElement>("family")];
let stage: Stage | undefined;

async function paint(canvas: HTMLCanvasElement): Promise<void> {
  const { shapes, poses, first_thing } = await json<Picture>(`${taskPath(canvas.dataset.task ?? "")}/picture`);
  if (!stage) {
    stage = new Stage(make("canvas"));
    stage.renderer.setPixelRatio(1);
    stage.renderer.shadowMap.enabled = true;
    stage.resize(WIDTH, HEIGHT);
  }
  const figure = new Figure(shapes).pose(poses);
  const things = new Box3();
  for (const [body, mesh] of figure.bodies) if (body >= first_thing) things.expandByObject(mesh);
  const { center, radius } = things.getBoundingSphere(new Sphere());
  stage.camera.position.copy(center).add(new Vector3(0.7, -0.5, 0.48).setLength(0.2 + 1.9 * radius));
  stage.camera.lookAt(center);
  stage.scene.add(figure);
  stage.draw();
  canvas.getContext("2d")?.drawImage(stage.canvas, 0, 0);
  figure.dispose();
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    paint(target as HTMLCanvasElement).catch(complain);
  }
});

function cardOf(task: Card): HTMLElement {
  const canvas = make("canvas", { width: WIDTH, height: HEIGHT, ariaHidden: "true" });
  canvas.dataset.task = task.name;
  watcher.observe(canvas);
  const level = ["Very easy", "Easy", "Medium", "Hard", "Very hard"][task.difficulty - 1];
  const wanted = task.success !== null && task.success < 1 ? `Robot fails ${percent(1 - task.success)}` : "";
  return make(
    "a",
    { className: "card", href: drivePath(task.name) },
    canvas,
    make("span", { className: "badge", hidden: !wanted }, wanted),
    make("h3", {}, sentence(task.instruction)),
    make("p", {}, `${level} · ${task.scene} · ${number(task.accepted)}\u00a0collected`),
  );
}

async function load(): Promise<void> {
  const { tasks, manager } = await json<{ tasks: Card[]; manager: boolean }>("/api/tasks");
  find("dashboard").hidden = !manager;
  const families = [...new Set(tasks.map((task) => task.family))].sort();
  family.append(...families.map((name) => make("option", { value: name }, sentence(name))));
  const cards = new Map<Card, HTMLElement>();
  const show = (most: number) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = tasks
      .filter((task) => !family.value || task.family === family.value)
      .filter((task) => words.every((word) => `${task.instruction} ${task.scene}`.toLowerCase().includes(word)));
    const shown = found.slice(0, most).map((task) => cards.get(task) ?? cards.set(task, cardOf(task)).get(task) ?? "");
    find("cards").replaceChildren(...shown);
    say("found", found.length ? count(found.length, "task") : "No task matches. You can make it above.");
    Object.assign(find("more"), { hidden: found.length <= most, onclick: () => show(most + PAGE) });
  };
  search.oninput = family.oninput = () => show(PAGE);
  show(PAGE);
}

find("maker").onsubmit = async (event) => {
  event.preventDefault();
  say("refusal", "");
  const button = find<HTMLButtonElement>("make");
  button.disabled = true;
  try {
    const body = JSON.stringify({ instruction: find<HTMLInputElement>("sentence").value });
    location.assign(drivePath((await json<{ name: string }>("/api/tasks", { method: "POST", body })).name));
  } catch (error) {
    say("refusal", messageOf(error));
  }
  button.disabled = false;
};

rememberName(find("name"));
new Outbox(
  ({ verdict, reason }, { task }) =>
    say(
      "earlier",
      `Your attempt at “${task.instruction}” was ${verdict === "accepted" ? verdict : `refused: ${reason}`}.`,
    ),
  (text) => say("trouble", text),
);
load().catch(complain);
