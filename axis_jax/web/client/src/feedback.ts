/** The dashboard of the live page: ratings by version and by round, the versions, and the button that makes one. */

import { plot } from "./living/plot";
import { json, request } from "./shared/api";
import { complain, count, find, make, number, say, sentence } from "./shared/dom";
import { fill, noted, row, when } from "./shared/table";

const QUESTIONS = ["legibility", "satisfaction", "ease"] as const;
type Scores = Record<(typeof QUESTIONS)[number], number>;
type Errors = Record<"old" | "new", number>;

interface Version extends Record<"name" | "partner" | "origin" | "made", string> {
  live: boolean;
  report: { parent: string; trained_on: number; objections: string[]; errors_mm: Record<string, Errors> } | null;
}

interface Interaction extends Partial<Scores>, Record<"participant" | "command" | "source" | "began", string> {
  version: string | null;
  comment: string | null;
  seconds: number;
  falls: number;
}

interface Summary extends Record<"recorded" | "rated", number> {
  tuning: boolean;
  trouble: string;
  versions: Version[];
  by_version: (Scores & { version: string; count: number })[];
  by_round: (Scores & { participant: string; round: number })[];
  latest: Interaction[];
}

const [partner, participant] = [find<HTMLSelectElement>("partner"), find<HTMLSelectElement>("participant")];
const mean = (scores?: Scores) => scores && QUESTIONS.reduce((sum, name) => sum + scores[name], 0) / QUESTIONS.length;
const post = (path: string) => request(path, { method: "POST" }).then(load).catch(complain);
const byQuestion = (rows: (Scores | undefined)[]) =>
  QUESTIONS.map((name) => ({ name: sentence(name), values: rows.map((scores) => scores?.[name]) }));

function versionRow({ name, origin, made, live, report }: Version): HTMLElement {
  const change = (errors?: Errors) => (errors ? `${errors.old.toFixed(1)} → ${errors.new.toFixed(1)}` : "–");
  const history = report ? `From ${report.parent}, on ${count(report.trained_on, "interaction")}` : sentence(origin);
  const refused = report?.objections.length ? [`Held back: ${report.objections.join(" and ")}`] : [];
  const restore = make("button", { onclick: () => post(`/api/live/versions/${name}/restore`) }, "Make live");
  return row(
    noted(name, `${history} · ${when(made)}`, ...refused),
    change(report?.errors_mm.held_out),
    change(report?.errors_mm.original),
    live ? make("b", { className: "good" }, "Live") : restore,
  );
}

function interactionRow(one: Interaction): HTMLElement {
  const facts = [one.version ?? "imitation", one.source, `${one.seconds.toFixed(1)} s`, when(one.began)];
  const notes = [[...facts, ...(one.falls ? [count(one.falls, "fall")] : [])].join(" · ")];
  const title = `${sentence(one.command)}, with ${one.participant}`;
  const scores = one.ease ? QUESTIONS.map((name) => one[name]).join(", ") : "not rated";
  return row(noted(title, ...notes, ...(one.comment ? [`“${one.comment}”`] : [])), scores);
}

function show(summary: Summary): void {
  const versions = summary.versions.filter((version) => version.partner === partner.value);
  const rated = versions.flatMap(({ name }) => summary.by_version.filter(({ version }) => version === name));
  const names = rated.map(({ version, count }) => `${version} (${count})`);
  plot(find("by-version"), names, byQuestion(rated));

  const [people, chosen] = [[...new Set(summary.by_round.map((one) => one.participant))], participant.value];
  const options = people.map((name) => make("option", { value: name, selected: name === chosen }, name));
  participant.replaceChildren(make("option", { value: "" }, "Everyone"), ...options);
  const last = Math.max(0, ...summary.by_round.filter((x) => !chosen || x.participant === chosen).map((x) => x.round));
  const rounds = Array.from({ length: last }, (_, index) => index + 1);
  const scores = new Map(summary.by_round.map((one) => [`${one.round} ${one.participant}`, one]));
  const own = (name: string) => rounds.map((round) => scores.get(`${round} ${name}`));
  const lines = chosen ? byQuestion(own(chosen)) : people.map((name) => ({ name, values: own(name).map(mean) }));
  plot(find("by-round"), rounds.map(String), lines);

  fill("versions", versions.toReversed().map(versionRow), "The shipped model will be the first.");
  fill("latest", summary.latest.map(interactionRow), "Nobody has met the robot yet.");
}

async function load(): Promise<void> {
  const summary = await json<Summary>("/api/live/feedback");
  for (const name of ["recorded", "rated"] as const) say(name, number(summary[name]));
  say("trouble", summary.trouble);
  say("tune", summary.tuning ? "Fine-tuning…" : "Fine-tune on the well-rated");
  find<HTMLButtonElement>("tune").disabled = summary.tuning;
  partner.onchange = participant.onchange = () => show(summary);
  show(summary);
  if (summary.tuning) setTimeout(() => load().catch(complain), 2000);
}

find("tune").onclick = () => post(`/api/live/rounds?partner=${partner.value}`);
load().catch(complain);
