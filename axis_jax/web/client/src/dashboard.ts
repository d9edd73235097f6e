/** The dashboard. A click on a task, a day, a person or a reason lists its attempts. */

import { drivePath, json } from "./shared/api";
import { complain, count, find, make, messageOf, number, percent, say, sentence } from "./shared/dom";
import type { Card } from "./shared/records";
import { fill, noted, row, when } from "./shared/table";

interface Total {
  name: string;
  accepted: number;
  rejected: number;
}

interface Summary extends Omit<Total, "name"> {
  seconds: number;
  people: number;
  tasks: Card[];
  days: Total[];
  contributors: Total[];
  rejections: (Total & { reason: string })[];
  invitation: string | null;
  trouble: string;
}

interface Row extends Record<"id" | "task" | "contributor" | "received" | "verdict", string> {
  number: number;
  seconds: number;
  reason: string | null;
  replayable: number;
}

const [PAGE, TASKS, DAYS, DAY] = [25, 100, 30, 86_400_000];
const CHECKS: Record<string, string> = {
  structural: "Damaged file",
  numerical: "Bad numbers",
  physical: "Impossible",
  task: "Goal not reached",
  replay: "Fails on replay",
  duplicate: "A copy",
  accepted: "Accepted",
};
const instructions = new Map<string, string>();

async function watch({ id, task, contributor }: Row): Promise<void> {
  say("playing", `${instructions.get(task)}, by ${contributor}`);
  find<HTMLDialogElement>("player").showModal();
  try {
    await (await import("./drawing/player")).replay(task, id);
  } catch (error) {
    say("playing", messageOf(error));
  }
}

function attemptRow(attempt: Row): HTMLElement {
  const { task, contributor, received, seconds, verdict, reason, replayable } = attempt;
  const outcome = make("span", { className: verdict === "accepted" ? "good" : "bad" }, CHECKS[verdict]);
  return row(
    noted(instructions.get(task) ?? task, `${contributor} · ${seconds.toFixed(1)} s`),
    noted(outcome, reason ?? ""),
    when(received),
    replayable ? make("button", { onclick: () => watch(attempt) }, "Replay") : "",
  );
}

async function list(filter: Record<string, string>, label: string, shown: Row[] = []): Promise<void> {
  const query = new URLSearchParams({ ...filter, ...(shown.length && { before: String(shown.at(-1)?.number) }) });
  const rows = await json<Row[]>(`/api/attempts?${query}`);
  const all = [...shown, ...rows];
  fill("attempts", all.map(attemptRow), "No attempts yet. Pick a task, and drive the robot.");
  say("filter", label && `${label} ✕`);
  Object.assign(find("more"), { hidden: rows.length < PAGE, onclick: () => list(filter, label, all).catch(complain) });
}

function filterButton(by: string, name: string, label = name): HTMLElement {
  const onclick = () => list({ by, name }, label).then(() => find("latest").scrollIntoView(), complain);
  return make("button", { className: "link", onclick }, label);
}

function taskRow(task: Card): HTMLElement {
  const note = task.offered ? (task.held_out ? "held out" : "") : "not on offer: add it with --tasks";
  const label = filterButton("task", task.name, sentence(task.instruction));
  const tone = task.success !== null && task.success < 0.5 ? "bad" : "";
  return row(
    noted(label, note),
    make("span", { className: tone }, task.success === null ? "–" : percent(task.success)),
    number(task.accepted),
    number(task.rejected),
    task.offered ? make("a", { href: drivePath(task.name) }, "Drive") : "",
  );
}

/** Laying out thousands of rows would hold up the whole page. */
function showTasks(tasks: Card[], most = TASKS): void {
  fill("tasks", tasks.slice(0, most).map(taskRow), "No tasks.");
  say("all-tasks", tasks.length > most ? `Show all ${count(tasks.length, "task")}` : "");
  find("all-tasks").onclick = () => showTasks(tasks, tasks.length);
}

function showDays(days: Total[]): void {
  const end = Date.parse(days.at(-1)?.name ?? new Date().toISOString());
  const names = Array.from({ length: DAYS }, (_, n) => new Date(end - (DAYS - 1 - n) * DAY).toISOString().slice(0, 10));
  const totals = names.map((name) => days.find((day) => day.name === name) ?? { name, accepted: 0, rejected: 0 });
  const most = Math.max(...totals.map((day) => day.accepted + day.rejected));
  const columns = totals.map(({ name, accepted, rejected }) => {
    const column = filterButton("day", name);
    column.title = column.ariaLabel = `${name}: ${number(accepted)} accepted, ${number(rejected)} rejected`;
    const bars = Object.entries({ rejected, accepted }).map(([className, amount]) => {
      const bar = make("i", { className });
      bar.style.height = `${(100 * amount) / (most || 1)}%`;
      return bar;
    });
    column.replaceChildren(...bars);
    return column;
  });
  find("days").replaceChildren(...columns);
  const labels = [names[0], `busiest: ${count(most, "attempt")}`, names[DAYS - 1]];
  find("range").replaceChildren(...labels.map((text) => make("span", {}, text)));
}

async function load(): Promise<void> {
  const summary = await json<Summary>("/api/summary");
  for (const task of summary.tasks) instructions.set(task.name, sentence(task.instruction));
  for (const name of ["accepted", "rejected", "people"] as const) say(name, number(summary[name]));
  const minutes = summary.seconds / 60;
  say("duration", minutes < 120 ? `${minutes.toFixed(1)} min` : `${number(Math.round(minutes / 60))} h`);
  say("trouble", summary.trouble);
  find("invite").hidden = !summary.invitation;
  find<HTMLInputElement>("invitation").value = `${location.origin}${summary.invitation}`;
  const need = ({ success }: Card) => (success !== null && success < 1 ? success : 1);
  const tasks = summary.tasks.toSorted((a, b) => need(a) - need(b) || b.accepted - a.accepted);
  showTasks(tasks);
  showDays(summary.days);
  const people = summary.contributors.map((one) =>
    row(filterButton("contributor", one.name), number(one.accepted), number(one.rejected)),
  );
  fill("contributors", people, "Nobody yet.");
  const reasons = summary.rejections.map(({ name, reason, rejected }) =>
    row(noted(filterButton("verdict", name, CHECKS[name]), `Latest: ${reason}`), number(rejected)),
  );
  fill("rejections", reasons, "Nothing has been rejected.");
  await list({}, "");
}

const report = find<HTMLInputElement>("report");
report.onchange = async () => {
  try {
    const { tasks } = await json<{ tasks: number }>("/api/report", { method: "PUT", body: report.files?.[0] });
    say("ranked", `The report covers ${count(tasks, "task")}. Those that its policy fails now come first.`);
    await load();
  } catch (error) {
    say("ranked", messageOf(error));
  }
  report.value = "";
};
find("choose").onclick = () => report.click();
find("filter").onclick = () => list({}, "").catch(complain);
find("invitation").onfocus = () => find<HTMLInputElement>("invitation").select();
load().catch(complain);
